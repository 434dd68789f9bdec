package kafka

import (
	"context"
	"fmt"
	"time"

	kafkago "github.com/segmentio/kafka-go"
)

// checkTopics compares the topic that each position is in with the one that
// now has its name.
func (s *session) checkTopics(l layout) error {
	for _, c := range s.cursors {
		id := l[c.topic].id
		switch {
		case c.ended:
		case c.state.isIn(id):
			if c.state.topic == "" && !c.moved {
				c.state.topic = id.String()
			}
		case !s.src.RestartRecreated:
			return fmt.Errorf("kafka: %v: %w: offset %d is in the topic with id %s, and the id is now %s; set RestartRecreated to read the new topic from its beginning",
				c.partitionID, ErrRecreated, c.offset, c.state.topic, id)
		default:
			if err := s.rewind(c, askEarliest, ErrRecreated); err != nil {
				return err
			}
			c.state.topic = id.String()
		}
	}
	return nil
}

// rewind makes a cursor start again at a place to be looked up. If it has
// moved, batches from before may still be under way, so the session must end
// and the next one does it.
func (s *session) rewind(c *cursor, ask int64, why error) error {
	if c.moved {
		return unavailable(fmt.Errorf("%v: %w", c.partitionID, why))
	}
	s.log.Warn("kafka partition starts again", "topic", c.topic, "partition", c.index, "offset", c.offset, "reason", why)
	c.state.seek = &ask
	c.state.rewinds++
	return nil
}

// seek finds the offsets of the cursors that have none.
func (f *fetcher) seek(ctx context.Context) error {
	asks := map[partitionID]int64{}
	for _, c := range f.mine {
		if c.state.seek != nil && time.Now().After(c.retryAt) {
			asks[c.partitionID] = *c.state.seek
		}
	}
	if len(asks) == 0 {
		return nil
	}
	offsets, err := f.cluster.listOffsets(ctx, f.layout, readCommitted, asks)
	if err != nil && !transient(err) {
		return err
	}
	for _, c := range f.mine {
		if offset, ok := offsets[c.partitionID]; ok {
			c.state.seek = nil
			f.advance(c, offset, segment{})
		} else if _, asked := asks[c.partitionID]; asked {
			f.postpone(c, worse(err, kafkago.OffsetNotAvailable))
		}
	}
	return nil
}

// recover deals with cursors whose offsets are outside their logs.
func (f *fetcher) recover(ctx context.Context, strayed []*cursor) error {
	if len(strayed) == 0 {
		return nil
	}
	var bounds [2]map[partitionID]int64
	for i, ask := range []int64{askEarliest, askLatest} {
		asks := map[partitionID]int64{}
		for _, c := range strayed {
			asks[c.partitionID] = ask
		}
		var err error
		if bounds[i], err = f.cluster.listOffsets(ctx, f.layout, readUncommitted, asks); err != nil {
			return err
		}
	}
	for _, c := range strayed {
		var err error
		if end, known := bounds[1][c.partitionID]; known && c.offset > end {
			err = f.pastEnd(ctx, c, end)
		} else if start := bounds[0][c.partitionID]; c.offset < start {
			err = f.beforeStart(c, min(start, c.stop))
		} else {
			f.postpone(c, kafkago.OffsetOutOfRange)
		}
		if err != nil {
			f.fail(err)
			return err
		}
	}
	return nil
}

func (f *fetcher) beforeStart(c *cursor, start int64) error {
	if c.offset < start {
		if !f.src.SkipLost {
			return fmt.Errorf("kafka: %v: %w: offsets %d-%d were deleted before they were read; set SkipLost to go on at %d",
				c.partitionID, ErrLost, c.offset, start-1, start)
		}
		f.log.Warn("kafka messages were deleted before they were read", "topic", c.topic, "partition", c.index, "first", c.offset, "last", start-1)
		f.advance(c, start, segment{lost: start - c.offset})
	}
	f.healthy(c)
	return nil
}

func (f *fetcher) pastEnd(ctx context.Context, c *cursor, end int64) error {
	// Before Kafka 3.1 a fetch goes by name, and may have met a new topic.
	l, err := f.cluster.describe(ctx, []string{c.topic})
	id := f.layout[c.topic].id
	switch {
	case err != nil || l[c.topic].id != id:
		f.postpone(c, worse(err, kafkago.UnknownTopicID))
		return nil
	case id == topicID{} && f.src.RestartRecreated:
		return f.rewind(c, askEarliest, ErrRecreated)
	case id == topicID{}:
		return fmt.Errorf("kafka: %v: offset %d is past the end of the log, %d, so the log was cut short or %w; set RestartRecreated to read it from its beginning",
			c.partitionID, c.offset, end, ErrRecreated)
	case f.src.SkipLost:
		return f.rewind(c, askLatest, ErrLost)
	}
	return fmt.Errorf("kafka: %v: %w: offset %d is past the end of the log, %d; set SkipLost to go on from its end",
		c.partitionID, ErrLost, c.offset, end)
}
