package decode

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format/orc/internal/meta"
	"github.com/hivepipe/hivepipe/internal/evolve"
	"github.com/hivepipe/hivepipe/internal/options"
)

const (
	day = 24 * 60 * 60
	// year1900 is where the zone tables of java.util.TimeZone start, in seconds since 1970.
	year1900 = -2208988800
)

// hybrid reports whether early days are counted in the Julian calendar, as
// Java's writer did before files named their calendar.
func (f *File) hybrid() bool { return f.Calendar == meta.Hybrid || f.Calendar == 0 && f.Writer == 0 }

// Zoned reports whether the digits of some timestamps depend on the reader's
// zone: they are instants, or from a writer too old to name its zone.
func (f *File) Zoned() (bool, error) {
	has := func(kind meta.TypeKind) bool {
		return slices.ContainsFunc(f.Types, func(t meta.Type) bool { return t.Kind == kind })
	}
	const namesItsZone = 2 // and so does every later writer version
	if instants := has(meta.TimestampInstant); instants || f.WriterVersion >= namesItsZone || !has(meta.Timestamp) || len(f.Stripes) == 0 {
		return instants, nil
	}
	first := stripe{source: source{File: f}}
	if err := first.readFooter(f.Stripes[0]); err != nil {
		return false, fmt.Errorf("stripe 0: footer: %w", err)
	}
	return first.footer.Zone == "", nil
}

func (r *Reader) dates(id uint64) values {
	data, hybrid := r.ints(id, meta.Data, signed), r.hybrid()
	return fixed(func(out []int32) error {
		if err := narrow(out, data); err != nil || !hybrid {
			return err
		}
		for i, days := range out {
			out[i] = int32(evolve.FromHybrid(int64(days)))
		}
		return nil
	})
}

// javaZones are the short names that Java takes and the zone database lacks.
var javaZones = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires", "ART": "Africa/Cairo",
	"AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka", "CAT": "Africa/Harare",
	"CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa",
	"ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo", //nolint:misspell // ECT is a zone
	"MIT": "Pacific/Apia", "NET": "Asia/Yerevan", "NST": "Pacific/Auckland", "PLT": "Asia/Karachi",
	"PNT": "America/Phoenix", "PRT": "America/Puerto_Rico", "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal",
	"VST": "Asia/Ho_Chi_Minh",
}

// clock gives a zone's offsets, and remembers the last while it holds.
type clock struct {
	zone             *time.Location
	java             bool
	from, to, offset int64
}

func (c *clock) lookUp(instant int64) {
	if c.java && instant < year1900 { // Java has today's standard time there, not local mean time
		_, winter := time.Date(2030, time.January, 1, 0, 0, 0, 0, c.zone).Zone()
		_, summer := time.Date(2030, time.July, 1, 0, 0, 0, 0, c.zone).Zone()
		c.from, c.to, c.offset = math.MinInt64, year1900, int64(min(winter, summer))
		return
	}
	t := time.Unix(instant, 0).In(c.zone)
	_, offset := t.Zone()
	c.from, c.to, c.offset = math.MinInt64, math.MaxInt64, int64(offset)
	from, to := t.ZoneBounds()
	if !from.IsZero() {
		c.from = from.Unix()
	}
	if !to.IsZero() {
		c.to = to.Unix()
	}
	if c.java {
		c.from = max(c.from, year1900)
	}
}

var nanoScales = [8]int64{1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// timestamps gives the wall clock in the writer's zone. Instants, and stripes
// that name no zone, take the reader's.
func (r *Reader) timestamps(id uint64) (values, error) {
	c, base := clock{zone: r.zone}, int64(meta.Epoch)
	if r.Types[id].Kind != meta.TimestampInstant {
		if name := r.footer.Zone; name != "" {
			var err error
			if c.zone, err = options.ParseZone(cmp.Or(javaZones[name], name)); err != nil {
				return nil, fmt.Errorf("the writer's zone: %w", err)
			}
		}
		c.java, base = r.Writer == 0, catalog.DateTime{Sec: meta.Epoch}.In(c.zone).Unix()
	}
	data, secondary, hybrid := r.ints(id, meta.Data, signed), r.ints(id, meta.Secondary, unsigned), r.hybrid()
	return fixed(func(out []catalog.DateTime) error {
		seconds, err := data.take(len(out))
		nanos, nanosErr := secondary.take(len(out))
		if err = cmp.Or(err, nanosErr); err != nil {
			return err
		}
		for i := range out {
			sec, nsec := seconds[i]+base, nanos[i]>>3*nanoScales[nanos[i]&7]
			if nsec < 0 { // from Arrow's writer, before 1970
				sec, nsec = sec-1, nsec+1e9
			} else if sec < 0 && nsec > 999_999 {
				sec--
			}
			if uint64(nsec) >= 1e9 {
				return errors.New("a timestamp's fraction is a second or more")
			}
			if sec < c.from || sec >= c.to {
				c.lookUp(sec)
			}
			if sec += c.offset; hybrid && sec < year1900 {
				days := (sec - day + 1) / day // rounded down
				sec += (evolve.FromHybrid(days) - days) * day
			}
			out[i] = catalog.DateTime{Sec: sec, Nsec: nsec}
		}
		return nil
	}), nil
}
