package table

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/literal"
	"github.com/hivepipe/hivepipe/partition"
)

// Order is a way to rank partitions. Its values are Flink's.
type Order string

const (
	// ByName compares the partitions' values, key by key: integer keys as
	// numbers, and the others as text. It is the default.
	ByName Order = "partition-name"
	// ByTime compares the times at which the partitions start.
	ByTime Order = "partition-time"
	// ByCreation compares the times at which they were registered.
	ByCreation Order = "create-time"
)

var orders = map[string]Order{string(ByName): ByName, string(ByTime): ByTime, string(ByCreation): ByCreation}

// rank returns text that sorts as a partition does. That of a default
// partition is empty, and so the lowest; so is that of one which has no time.
func (t *table) rank(order Order, p *place) (string, error) {
	switch {
	case len(p.Values) == 0 || slices.Contains(p.Values, partition.Default):
		return "", nil
	case order == ByName:
		return rankValues(t.def.PartitionKeys, p.Values), nil
	case order == ByCreation:
		return rankNumber(p.Created.Unix()), nil
	}
	span, err := t.Extractor.Span(t.def.PartitionKeys.Names(), p.Values)
	if err != nil {
		return "", fmt.Errorf("order the partitions of %s by time: %s: %w", t.def.FullName(), p.name, err)
	}
	return rankNumber(span.Start.Sec), nil
}

func rankNumber(n int64) string { return fmt.Sprintf("%016x", uint64(n)^1<<63) }

func rankValues(keys catalog.Schema, values []string) string {
	ranks := slices.Clone(values)
	for i, v := range values {
		if keys[i].Type.Kind.IsInteger() {
			ranks[i] = ""
			if n, err := literal.ParseInt([]byte(v)); err == nil {
				ranks[i] = rankNumber(n)
			}
		}
	}
	return strings.Join(ranks, "\x00")
}

func comparePlaces(a, b *place) int {
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.name, b.name))
}

// latest returns the highest partition, or nil if there are only default ones.
func (t *table) latest(ctx context.Context, def catalog.Table) (highest *place, err error) {
	err = t.places(ctx, def, func(p *place) (err error) {
		if p.rank, err = t.rank(t.Order, p); !slices.Contains(p.Values, partition.Default) && (highest == nil || comparePlaces(p, highest) > 0) {
			highest = p
		}
		return err
	})
	return highest, err
}

// parseFrom returns the point that Source.From names.
func (t *table) parseFrom() (point, error) {
	keys := t.def.PartitionKeys
	if t.Order == ByName && len(keys) > 0 {
		values, err := parseName(keys, t.From)
		return point{Rank: rankValues(keys, values)}, err
	}
	zone := cmp.Or(t.env.Zone, time.UTC)
	wall, _, err := (&literal.Parser{Zone: zone}).Timestamp([]byte(strings.TrimSpace(t.From)))
	switch {
	case err != nil:
		return point{}, fmt.Errorf("want a time such as 2024-03-01 09:00:00: %w", err)
	case len(keys) == 0:
		return point{Time: wall.In(zone).UTC()}, nil
	case t.Order == ByTime:
		return point{Rank: rankNumber(wall.Sec)}, nil
	}
	return point{Rank: rankNumber(wall.In(zone).Unix())}, nil
}

// parseName reads the values of a partition's first keys, with or without the keys.
func parseName(keys catalog.Schema, name string) ([]string, error) {
	name = strings.Trim(name, "/ ")
	given, values, err := partition.ParsePath(name)
	if !strings.Contains(name, "=") {
		values, err = strings.Split(name, "/"), nil
	}
	if err != nil || len(values) > len(keys) || !slices.EqualFunc(given, keys.Names()[:len(given)], strings.EqualFold) {
		return nil, fmt.Errorf("want a partition such as %s=…", strings.Join(keys.Names(), "=…/"))
	}
	for i, v := range values {
		if _, err := partition.Value(keys[i].Type, v); err != nil {
			return nil, fmt.Errorf("key %s: %w", keys[i].Name, err)
		}
	}
	return values, nil
}
