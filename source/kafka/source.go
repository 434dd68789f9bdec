// Package kafka reads Kafka topics, from brokers of version 0.10 on.
//
// A [Source] is a plain value that a pipeline opens. Each partition is a
// split. Only committed transactions are read, every batch's checksum is
// checked, and no topic is ever created. [ParseOptions] makes a Source from
// the options of Flink's Kafka connector.
//
// Messages are fetched ahead into a fixed amount of memory, and are
// decompressed and decoded by the goroutines that call Read, so that even one
// partition keeps every core busy.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/json"
	"github.com/hivepipe/hivepipe/internal/options"
	"github.com/hivepipe/hivepipe/sink/budget"
	"github.com/hivepipe/hivepipe/source"
)

// Source describes what to read from a Kafka cluster. Brokers and one of
// Topics and Pattern are required.
type Source struct {
	// Brokers are some of the cluster's brokers, each as host:port.
	Brokers []string
	Topics  []string
	// Pattern is a regular expression that the whole name of a topic must match.
	Pattern string
	// Group is the consumer group whose offsets a first run starts from, and
	// to which progress is reported. It is never joined, so unrelated jobs may
	// use the same one: a job does not start from what another has reported.
	Group string
	// KeepGroupOffsets reports no progress, which leaves Group as it was for
	// another program that goes on from its offsets.
	KeepGroupOffsets bool

	// Format decodes the messages' values. Nil means JSON.
	Format format.MessageFormat
	// Schema lists the columns. Nil means those that the pipeline suggests.
	// If the format finds fields by name, a table's other columns are added.
	Schema catalog.Schema
	// Unread names fields that the messages may have and that are not wanted.
	// They are passed over, and not counted as unknown.
	Unread []string
	// Metadata names the columns that hold a message's timestamp, offset and so on.
	Metadata Metadata
	// Key says which columns are decoded from the messages' keys.
	Key Key

	// Start is where a first run starts. The zero value is Committed(Earliest()).
	// Partitions that appear later are read from their beginning.
	Start Point
	// Stop makes the source bounded: it ends before that point, which is fixed
	// when it is opened. With the zero value it never ends.
	Stop Point
	// Discovery is the longest that new partitions and topics go unnoticed.
	// Zero means 30 s. If it is negative they are left for the next run.
	Discovery time.Duration

	// SkipLost goes on when the next offset is no longer in the log, and counts
	// what was passed over. Without it that is an error wrapping [ErrLost].
	SkipLost bool
	// RestartRecreated reads a topic from its beginning if it was deleted and
	// created again. Without it that is an error wrapping [ErrRecreated].
	RestartRecreated bool

	// Sharing tunes the group in which the instances of a job deal out partitions.
	Sharing Sharing

	// TLS, if set, encrypts every connection.
	TLS  *tls.Config
	SASL SASL
	// Logins provides what parsed options name and this package lacks, by the
	// mechanism's name or, for OAUTHBEARER, the callback handler's without its package.
	Logins map[string]Login
	// ClientID is what brokers log and apply quotas to. Empty means "hivepipe".
	ClientID string
	// Timeout is how long a fetch may take, and how long trouble is retried
	// before it is returned as source.ErrUnavailable. Zero means 30 s.
	Timeout time.Duration
	// ReadAhead is the memory for messages fetched but not yet read, in bytes.
	// Zero means a part of the pipeline's budget, 16 MiB by default.
	ReadAhead int64
	// MaxBatchBytes is the largest batch of messages accepted from a producer,
	// before or after decompression. Zero means 128 MiB, and the most is 512 MiB.
	MaxBatchBytes int64

	variables []string // of the environment, whose values errors must not give
}

var _ source.Source = Source{}

// Open connects to the cluster, and fixes where to start and stop. It declares
// every one of source.Capabilities but Zone.
func (s Source) Open(ctx context.Context, opts source.Options) (source.Reader, error) {
	if err := s.Validate(); err != nil {
		return nil, fmt.Errorf("kafka: %w", err)
	}
	if opts.Columns != nil {
		if len(s.Schema) == 0 {
			s.Schema = opts.Schema
		}
		s = s.Only(opts.Columns...)
	}
	if opts.Whole {
		s.Start, s.Stop = Earliest(), Point{}
	}
	if s.ReadAhead == 0 && opts.Budget != nil {
		s.ReadAhead = opts.Budget.Fetched.Size()
	} else {
		opts.Budget = nil
	}
	r, err := openReader(ctx, s, opts)
	if err != nil {
		return nil, options.HideVariables(err, s.variables)
	}
	opts.Declare(source.Capabilities{
		Join: r.Join, CatchUp: r.CatchUp, Acknowledge: r.Acknowledge, Replay: r.Replay, Deleted: r.Deleted, Range: s.chosenRange(),
		ByName: format.MatchesByName(s.withDefaults().Format),
	})
	return r, nil
}

const maxBatchLimit = 512 << 20

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// Validate lists every field that is at fault, without connecting.
func (s Source) Validate() error {
	var errs []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	s = s.withDefaults()
	check(len(s.Brokers) > 0, "Brokers is empty")
	for _, broker := range s.Brokers {
		if at := strings.LastIndex(broker, "@"); at >= 0 { // what is before it may be a password
			check(false, "Brokers: %q has a user in front, who belongs in SASL", broker[at+1:])
			continue
		}
		host, port, _ := net.SplitHostPort(broker)
		_, err := strconv.ParseUint(port, 10, 16)
		check(host != "" && err == nil, "Brokers: %q is not host:port", broker)
	}
	check((len(s.Topics) > 0) != (s.Pattern != ""), "exactly one of Topics and Pattern must be set")
	for _, topic := range s.Topics {
		check(topicName.MatchString(topic), "Topics: %q is not a topic's name, which has letters, digits, '.', '_' and '-'", topic)
	}
	_, err := regexp.Compile(s.Pattern)
	check(err == nil, "Pattern: %w", err)
	errs = append(errs, s.Start.validate("Start", s), s.Stop.validate("Stop", s), s.Key.validate())
	check(s.Timeout > 0, "Timeout is negative")
	check(s.ReadAhead > 0, "ReadAhead is negative")
	check(s.MaxBatchBytes > 0 && s.MaxBatchBytes <= maxBatchLimit, "MaxBatchBytes is not between 0 and 512 MiB")
	check(s.Sharing.SessionTimeout > 0 && s.Sharing.RebalanceTimeout > 0 && s.Sharing.Heartbeat > 0, "Sharing has a negative duration")
	check(s.Sharing.Heartbeat < s.Sharing.SessionTimeout, "Sharing.Heartbeat must be shorter than Sharing.SessionTimeout")
	return errors.Join(errs...)
}

func (s Source) withDefaults() Source {
	s.Brokers = splitList(strings.Join(s.Brokers, ","), ",")
	for i, broker := range s.Brokers {
		// Brokers' own configuration spells an address with its listener's name.
		if _, address, ok := strings.Cut(broker, "://"); ok {
			s.Brokers[i] = address
		}
	}
	s.Topics = slices.Compact(slices.Sorted(slices.Values(splitList(strings.Join(s.Topics, ";"), ";"))))
	if s.Format == nil {
		s.Format = json.Format{}
	}
	s.Discovery = cmp.Or(s.Discovery, 30*time.Second)
	s.ClientID = cmp.Or(s.ClientID, "hivepipe")
	s.Timeout = cmp.Or(s.Timeout, 30*time.Second)
	s.ReadAhead = cmp.Or(s.ReadAhead, budget.DefaultMemory/8)
	s.MaxBatchBytes = cmp.Or(s.MaxBatchBytes, 128<<20)
	s.Sharing.SessionTimeout = cmp.Or(s.Sharing.SessionTimeout, 10*time.Second)
	s.Sharing.RebalanceTimeout = cmp.Or(s.Sharing.RebalanceTimeout, 2*time.Minute)
	s.Sharing.Heartbeat = cmp.Or(s.Sharing.Heartbeat, min(s.Sharing.SessionTimeout/3, 3*time.Second))
	return s
}

// splitList returns the items of a list without blanks or empty ones.
func splitList(list, separator string) []string {
	var items []string
	for item := range strings.SplitSeq(list, separator) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
