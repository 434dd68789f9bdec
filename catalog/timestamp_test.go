package catalog_test

import (
	"encoding/binary"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hivepipe/hivepipe/catalog"
)

func TestDateTimeInAZone(t *testing.T) {
	for _, test := range []struct{ zone, clock, want string }{
		{"Asia/Shanghai", "2024-03-02 00:30:00.5", "2024-03-01T16:30:00.5Z"},
		{"America/New_York", "2024-11-03 01:30:00", "2024-11-03T05:30:00Z"}, // the first of two
		{"America/New_York", "2024-11-03 02:00:00", "2024-11-03T07:00:00Z"},
		{"America/New_York", "2024-03-10 02:30:00", "2024-03-10T07:30:00Z"}, // skipped
		{"Australia/Lord_Howe", "2024-04-07 01:45:00", "2024-04-06T14:45:00Z"},
		{"Pacific/Apia", "2011-12-30 12:00:00", "2011-12-30T22:00:00Z"}, // a whole day is skipped
		{"UTC", "0001-01-01 00:00:00.000000001", "0001-01-01T00:00:00.000000001Z"},
		{"UTC", "9999-12-31 23:59:59.999999999", "9999-12-31T23:59:59.999999999Z"},
	} {
		zone, zoneErr := time.LoadLocation(test.zone)
		clock, err := time.Parse(time.DateTime, test.clock)
		if zoneErr != nil || err != nil {
			t.Fatal(zoneErr, err)
		}
		d := catalog.DateTimeOf(clock)
		if got := d.In(zone).UTC().Format(time.RFC3339Nano); got != test.want || d.String() != test.clock {
			t.Errorf("%s in %s: got %s, want %s", d, test.zone, got, test.want)
		}
	}
}

func TestDateTimesBefore1970Compare(t *testing.T) {
	early, late := catalog.DateTimeOf(time.Unix(-1, 1).UTC()), catalog.DateTimeOf(time.Unix(0, -1).UTC())
	if early.Compare(late) != -1 || late.Compare(early) != 1 || late != (catalog.DateTime{Sec: -1, Nsec: 999_999_999}) {
		t.Errorf("got %#v and %#v", early, late)
	}
}

func TestASlicedTimestampArray(t *testing.T) {
	mem := memory.NewCheckedAllocator(memory.NewGoAllocator())
	defer mem.AssertSize(t, 0)
	kind := catalog.Timestamp.Type().Arrow().(arrow.ExtensionType)
	b := array.NewFixedSizeBinaryBuilder(mem, kind.StorageType().(*arrow.FixedSizeBinaryType))
	defer b.Release()
	for sec := range uint64(2) {
		b.Append(binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(nil, sec), 5e8))
	}
	b.AppendNull()
	stored := b.NewArray()
	defer stored.Release()
	whole := array.NewExtensionArrayWithStorage(kind, stored)
	defer whole.Release()
	tail := array.NewSlice(whole, 1, 3).(*catalog.TimestampArray)
	defer tail.Release()
	if len(tail.Values()) != 2 || tail.ValueStr(0) != "1970-01-01 00:00:01.5" || tail.GetOneForMarshal(1) != nil {
		t.Errorf("got %v", tail.Values())
	}
}
