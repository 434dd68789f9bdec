package text

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/hivepipe/hivepipe/format"
)

// readSize is large because a read may be a request to an object store.
const readSize = 1 << 20

// lines yields the lines of a file that lie between its header and footer.
type lines struct {
	*syntax
	name     string
	stream   io.Closer
	scanner  *bufio.Scanner
	searched int   // the bytes of the pending line that hold no line break
	number   int64 // of the last line scanned
	// header, if set, is given the header's lines.
	header func([]byte)
	held   [][]byte // a ring of the last lines, which may be the footer
}

func (s *syntax) openLines(f format.File) (*lines, error) {
	extension := path.Ext(f.Name())
	if f.Size() == 0 {
		extension = ""
	}
	stream, err := decompress(extension, io.NewSectionReader(f, 0, f.Size()))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", f.Name(), err)
	}
	l := &lines{syntax: s, name: f.Name(), stream: stream, scanner: bufio.NewScanner(stream), held: make([][]byte, s.FooterLines+1)}
	l.scanner.Buffer(make([]byte, min(readSize, 4096+f.Size())), s.MaxLineSize+len("\r\n"))
	l.scanner.Split(l.split)
	return l, nil
}

// split ends a line at LF, CR or CRLF. It searches a window at a time, so that
// a file with only one of the two bytes is not searched to its end for the other.
func (l *lines) split(data []byte, atEOF bool) (advance int, line []byte, _ error) {
	for l.searched < len(data) {
		window := data[l.searched:min(len(data), l.searched+1024)]
		end := bytes.IndexByte(window, '\n')
		if end < 0 {
			end = len(window)
		}
		if cr := bytes.IndexByte(window[:end], '\r'); cr >= 0 {
			end = cr
		}
		if l.searched += end; end == len(window) {
			continue
		}
		end, advance = l.searched, l.searched+1
		if data[end] == '\r' && advance == len(data) && !atEOF {
			return 0, nil, nil
		}
		if data[end] == '\r' && advance < len(data) && data[advance] == '\n' {
			advance++
		}
		l.searched = 0
		return advance, data[:end], nil
	}
	if atEOF && len(data) > 0 {
		l.searched = 0
		return len(data), data, nil
	}
	return 0, nil, nil
}

// next returns a line, which is valid until the next call, or io.EOF.
func (l *lines) next() ([]byte, error) {
	for {
		more := l.scanner.Scan()
		line, err := l.scanner.Bytes(), l.scanner.Err()
		if errors.Is(err, bufio.ErrTooLong) || len(line) > l.MaxLineSize {
			err = fmt.Errorf("line %d is over the limit of %d bytes (text.max-line-size)", l.number+1, l.MaxLineSize)
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", l.name, err)
		}
		if !more {
			return nil, io.EOF
		}
		if l.number++; l.number == 1 {
			line = bytes.TrimPrefix(line, []byte(bom))
		}
		n, ring := l.number-int64(l.HeaderLines), int64(len(l.held))
		switch {
		case n <= 0 && l.header != nil:
			l.header(line)
		case n <= 0:
		case ring == 1:
			return line, nil
		default:
			if l.held[n%ring] = append(l.held[n%ring][:0], line...); n >= ring {
				return l.held[(n+1)%ring], nil
			}
		}
	}
}

// copyLines writes the rows of f, each with a newline, and counts them. If
// withHeader is set the header comes first, made up to its full length.
func (s *syntax) copyLines(w *bufio.Writer, f format.File, withHeader bool) (rows int64, _ error) {
	l, err := s.openLines(f)
	if err != nil {
		return 0, err
	}
	defer l.stream.Close()
	put := func(line []byte) error {
		_, _ = w.Write(line) // its error stays in w
		return w.WriteByte('\n')
	}
	if withHeader {
		l.header = func(line []byte) { _ = put(line) }
	}
	for ; ; rows++ {
		line, err := l.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = put(line)
		}
		if err != nil {
			return 0, err
		}
	}
	if short := int64(s.HeaderLines) - l.number; withHeader && short > 0 {
		_, err = w.Write(blankLines(int(short)))
	}
	return rows, err
}

// Layout implements [format.Concatenator]. It reads the whole file to count
// its rows. The key names the compression, and is empty for bzip2, Snappy and LZ4.
func (f Format) Layout(file format.File) (format.Layout, error) {
	s, err := f.syntax()
	if err != nil {
		return format.Layout{}, err
	}
	key, _ := compress(path.Ext(file.Name()))
	rows, err := s.copyLines(bufio.NewWriter(io.Discard), file, false)
	return format.Layout{Rows: rows, Key: key}, err
}

// Concat implements [format.Concatenator]. It copies lines without parsing
// them, so even a value that reads as NULL is kept. The result has the
// compression and header of the first file, and a blank footer.
func (f Format) Concat(w io.Writer, files []format.File) (rows int64, _ error) {
	s, err := f.syntax()
	if err != nil || len(files) == 0 {
		return 0, err
	}
	_, start := compress(path.Ext(files[0].Name()))
	if start == nil {
		return 0, fmt.Errorf("merge %s: %w: its compression can only be read", files[0].Name(), errors.ErrUnsupported)
	}
	stream, err := start(w)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriterSize(stream, 256<<10)
	for i, file := range files {
		n, err := s.copyLines(out, file, i == 0)
		if err != nil {
			return 0, err
		}
		rows += n
	}
	_, _ = out.Write(blankLines(s.FooterLines)) // Flush reports it
	return rows, errors.Join(out.Flush(), stream.Close())
}
