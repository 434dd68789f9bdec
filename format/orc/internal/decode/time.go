package decode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format/orc/internal/meta"
	"github.com/hivepipe/hivepipe/internal/calendar"
	"github.com/hivepipe/hivepipe/internal/options"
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
			out[i] = int32(calendar.FromHybrid(int64(days)))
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

var nanoScales = [8]int64{1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// timestamps gives the wall clock in the writer's zone. Instants, and stripes
// that name no zone, take the reader's.
func (r *Reader) timestamps(id uint64) (values, error) {
	zone, offsetAt, base := r.zone, calendar.OffsetAt, int64(meta.Epoch)
	if r.Types[id].Kind != meta.TimestampInstant {
		if name := r.footer.Zone; name != "" {
			var err error
			if zone, err = options.ParseZone(cmp.Or(javaZones[name], name)); err != nil {
				return nil, fmt.Errorf("the writer's zone: %w", err)
			}
		}
		base = catalog.DateTime{Sec: meta.Epoch}.In(zone).Unix()
		if r.Writer == 0 {
			offsetAt = calendar.LegacyOffsetAt
		}
	}
	var offset calendar.Offset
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
			if !offset.Holds(sec) {
				offset = offsetAt(zone, sec)
			}
			if sec += offset.Seconds; hybrid && sec < calendar.Year1900 {
				sec = calendar.WallFromHybrid(sec)
			}
			out[i] = catalog.DateTime{Sec: sec, Nsec: nsec}
		}
		return nil
	}), nil
}
