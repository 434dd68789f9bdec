package wire_test

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/hivepipe/hivepipe/catalog/internal/wire"
)

func everyKind() wire.Struct {
	return wire.Struct{
		1: true, 2: int8(-2), 3: int16(3), 4: int32(-4), 5: int64(5), 6: 0.5, 7: "\xff text", 8: thrift.Tuuid{8},
		9: wire.Struct{1: []wire.Struct{{}, {1: false}}}, 10: []string{"a", ""}, 11: map[string]string{"k": "v", "": ""},
		12: wire.Container{Type: thrift.SET, Of: []thrift.TType{thrift.I32}, Items: []any{int32(1)}},
		13: wire.Container{Type: thrift.LIST, Of: []thrift.TType{thrift.BOOL}, Items: []any{true, false}},
		-1: wire.Container{Type: thrift.MAP, Of: []thrift.TType{thrift.LIST, thrift.STRING}, Items: []any{[]string{"k"}, "v"}},
	}
}

func binary(data []byte) (thrift.TProtocol, *bytes.Buffer) {
	buffer := bytes.NewBuffer(data)
	return thrift.NewTBinaryProtocolConf(&thrift.TMemoryBuffer{Buffer: buffer}, nil), buffer
}

func encode(t testing.TB, s wire.Struct) []byte {
	t.Helper()
	p, buffer := binary(nil)
	if err := wire.Write(p, s); err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes()
}

func decode(data []byte) (wire.Struct, error) {
	p, _ := binary(data)
	return wire.Read(p)
}

func TestRoundTrip(t *testing.T) {
	plain, _ := binary(nil)
	for _, p := range []thrift.TProtocol{plain, thrift.NewTCompactProtocolConf(thrift.NewTMemoryBuffer(), nil)} {
		if err := wire.Write(p, everyKind()); err != nil {
			t.Fatal(err)
		}
		if got, err := wire.Read(p); err != nil || !reflect.DeepEqual(got, everyKind()) {
			t.Errorf("%T: got %v, %v", p, got, err)
		}
	}
}

func TestBadInputIsAnError(t *testing.T) {
	whole := encode(t, everyKind())
	for n := range whole {
		if _, err := decode(whole[:n]); err == nil {
			t.Errorf("read a struct from %d of its %d bytes", n, len(whole))
		}
	}
	if _, err := decode(bytes.Repeat([]byte{thrift.STRUCT, 0, 1}, 1e5)); err == nil || !strings.Contains(err.Error(), "nested") {
		t.Errorf("got %v", err)
	}
	if p, _ := binary(nil); wire.Write(p, wire.Struct{1: 1}) == nil {
		t.Error("wrote an int of no stated width")
	}
}

func FuzzRead(f *testing.F) {
	f.Add(encode(f, everyKind()))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := decode(data)
		if err != nil {
			return
		}
		first := encode(t, s)
		if again, err := decode(first); err != nil || !bytes.Equal(encode(t, again), first) {
			t.Fatalf("%v came back as %v, %v", s, again, err)
		}
	})
}
