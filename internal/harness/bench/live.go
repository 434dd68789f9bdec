package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/hivepipe/hivepipe/internal/harness/bench/job"
	"github.com/hivepipe/hivepipe/internal/harness/testenv"
	"github.com/hivepipe/hivepipe/source/kafka/kafkatest"
)

const (
	// defaultFlink has none of the settings that make Flink cheaper in the other measurements.
	defaultFlink = "Flink, defaults"
	// tunedFlink has them, and also lets messages gather at the broker.
	tunedFlink = "Flink, tuned"
)

var (
	flinks      = []string{defaultFlink, flink, tunedFlink}
	liveEngines = append([]string{builder, viaSQL}, flinks...)
)

// liveRates are messages a second. They rise, so that a process's peak of memory is that of the latest.
var liveRates = []int64{1000, 10_000, 50_000}

const (
	livePartitions = 8
	linger         = 5 * time.Millisecond
	// The window holds a whole number of checkpoints, wherever it begins.
	liveWindow = 2 * job.Interval
	// A JVM first runs at the highest rate for this long, to compile its code.
	jvmWarmUp = 30 * time.Second
)

// live measures jobs that have caught up, and get messages as they are produced.
// Ours leave the cores nearly idle, so they can run together.
func (b *bench) live() {
	b.follow(0, builder, viaSQL)
	for _, name := range flinks {
		b.follow(jvmWarmUp, name)
	}
}

func liveName(perSecond int64) string { return fmt.Sprint(perSecond, " a second") }

// follow measures engines that read one topic, at each rate in turn.
func (b *bench) follow(warmUp time.Duration, engines ...string) {
	rates := slices.DeleteFunc(slices.Clone(liveRates), func(rate int64) bool { return !b.wants(liveName(rate), engines...) })
	if len(rates) == 0 {
		return
	}
	tp := topic{input: input{shape: flat}, name: b.unique("topic")}
	b.broker().CreateTopic(tp.name, livePartitions)
	b.brokerOn(2)
	var followers []follower
	for i, name := range engines {
		if i > 0 { // each works at its checkpoints, which must not coincide
			time.Sleep(job.Interval / time.Duration(len(engines)))
		}
		f := b.startFollower(name, tp)
		defer f.Kill()
		followers = append(followers, f)
	}
	p := b.trickle(tp.name, rates[0])
	defer p.stop()
	awaitAll := func() {
		for _, f := range followers {
			f.WaitFor(func() error { return f.keepsUp(p) })
		}
	}
	awaitAll()
	if warmUp > 0 {
		p.rate.Store(slices.Max(liveRates))
		time.Sleep(warmUp)
	}
	for _, rate := range rates {
		p.rate.Store(rate)
		time.Sleep(job.Interval) // until the open files have only rows of this rate
		awaitAll()
		for range min(b.runs, 3) {
			b.window(p, followers)
		}
	}
}

// window takes one sample of each follower.
func (b *bench) window(p *producer, followers []follower) {
	var meters []func() float64
	for _, f := range followers {
		meters = append(meters, f.meter())
	}
	before := p.sent.Load()
	time.Sleep(liveWindow)
	name, rows := liveName(p.rate.Load()), int(p.sent.Load()-before)
	for i, f := range followers {
		u := usage{Wall: liveWindow.Seconds(), CPU: meters[i](), Memory: f.peak()}
		if err := f.keepsUp(p); err != nil {
			log.Printf("%s has no sample: %v", name, err)
			continue
		}
		b.record(sample{Workload: name, Engine: f.name, Cores: 2, Rows: rows, usage: u})
	}
}

// follower is an engine whose job does not end.
type follower struct {
	*engine
	name string
	spec job.Spec
}

func (b *bench) startFollower(name string, tp topic) follower {
	w := workload{name: "live", topic: tp, stored: "parquet"}
	w.Metastore, w.Group, w.Follow = b.metastore().URI, b.unique("group"), time.Hour
	if name == tunedFlink {
		w.Fetching = "'properties.max.poll.records' = '10000', 'properties.fetch.min.bytes' = '4000000', " +
			"'properties.fetch.max.wait.ms' = '1000', 'properties.receive.buffer.bytes' = '-1'"
	}
	f := follower{name: name}
	if kind, ours := kinds[name]; ours {
		f.engine, f.spec = b.start(testenv.Command{Name: "worker", Path: b.worker}, 2), b.prepare(w, kind, 2)
	} else {
		jvm := b.jvm()
		if name == defaultFlink {
			jvm, w.Untuned = b.jvmWith("-Xmx2g"), true
			jvm.ClassPath = []string{filepath.Join(hiveWriterJars.Dir(b.t), "*")}
		}
		// One subtask is the default. It makes half the fetches and files of two, which costs Flink less.
		f.engine, f.spec = b.startFlinkOn(jvm), b.prepare(w, job.SQL, 1)
	}
	b.check(json.NewEncoder(f.jobs).Encode(f.spec))
	return f
}

// keepsUp fails if the engine has not committed what was sent two checkpoints ago.
func (f follower) keepsUp(p *producer) error {
	offsets, err := p.admin.Committed(context.Background(), f.spec.Group, f.spec.Topic)
	lag := p.sent.Load()
	for _, offset := range offsets {
		lag -= offset
	}
	if err == nil && (len(offsets) == 0 || lag > p.rate.Load()*int64(2*job.Interval/time.Second)) {
		err = fmt.Errorf("%s is %d messages behind", f.name, lag)
	}
	return err
}

// meter returns a function that tells the CPU seconds used since. It goes by
// threads, whose clocks are finer than the process's 10 ms. That also lets it
// leave out a JVM's compilers, which in a job that runs for days would be done.
func (f follower) meter() func() float64 {
	read := func() map[string]time.Duration {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", f.PID()))
		f.b.check(err)
		used := map[string]time.Duration{}
		for _, thread := range threads {
			name, _ := os.ReadFile(thread + "/comm") // the thread may have ended
			stat, _ := os.ReadFile(thread + "/schedstat")
			var running time.Duration
			if _, err := fmt.Sscan(string(stat), &running); err == nil && !bytes.Contains(name, []byte("CompilerThre")) {
				used[thread] = running
			}
		}
		return used
	}
	before := read()
	return func() (seconds float64) {
		for thread, running := range read() {
			seconds += (running - before[thread]).Seconds()
		}
		return seconds
	}
}

// producer sends messages at a rate that may be changed.
type producer struct {
	rate  atomic.Int64 // a second
	sent  atomic.Int64 // and acknowledged
	admin *kafkatest.Client
	stop  func()
}

// trickle produces flat messages at a steady rate, to each partition in turn as keys would.
func (b *bench) trickle(topic string, perSecond int64) *producer {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.kafka.Addr), kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(linger),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(1<<20))
	b.check(err)
	p := new(producer)
	p.rate.Store(perSecond)
	p.admin, err = kafkatest.Connect(b.kafka.Addr)
	b.check(err)
	acknowledged := func(_ *kgo.Record, err error) {
		if err == nil {
			p.sent.Add(1)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		r, began := rand.New(rand.NewPCG(2, 2)), time.Now()
		var count, due float64
		for last := began; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			now := time.Now()
			due += now.Sub(last).Seconds() * float64(p.rate.Load())
			for last = now; count < due; count++ {
				value := flat.append(nil, r, firstHour.Add(now.Sub(began)))
				client.Produce(ctx, &kgo.Record{Partition: int32(int64(count) % livePartitions), Value: value}, acknowledged)
			}
		}
	})
	p.stop = func() {
		cancel()
		running.Wait()
		client.Close()
		p.admin.Close()
	}
	return p
}

// far measures a backlog in one partition of twelve, on three brokers that are 50 ms away.
func (b *bench) far() {
	cluster := testenv.StartKafkaCluster(b.t, nil)
	near := b.kafka
	defer func() { b.kafka = near }()
	b.kafka = cluster.Brokers[0].Kafka
	for _, broker := range cluster.Brokers {
		broker.ToReaders.SetRoundTrip(50 * time.Millisecond)
		defer broker.Kill()
	}
	defer cluster.Controller.Kill()
	w := workload{name: "one busy partition", topic: b.produce(input{shape: flat, rows: b.scaled(flatRows), oneBusy: true}, false), stored: "parquet"}
	w.Broker, w.Metastore = cluster.ReaderAddrs()[0], b.metastore().URI
	b.ours(turns{engines: []string{builder, viaSQL}}, w)
	if b.wants(w.name, flink) {
		e := b.startFlink()
		defer e.stop()
		b.warm(e, w, nil)
		b.theirs(e, flink, w, b.tiny(w), 2, 1)
	}
}

func liveStreams(all samples) *table {
	t := &table{title: "Live streams", head: "Messages | Engine | Rows per CPU-second | Against Flink, defaults | Against Flink | Against Flink, tuned | Peak MB"}
	for _, name := range all.workloads() {
		for _, engine := range liveEngines {
			if s := all.of(name, engine); len(s) > 0 {
				against := func(peer string) string { return cell("%.1fx", s.efficiency()/all.of(name, peer).efficiency()) }
				t.add(name, engine, rate(s.efficiency()), against(defaultFlink), against(flink), against(tunedFlink), cell("%.0f", s.median(memoryMB)))
			}
		}
	}
	return t
}

func farBroker(all samples) *table {
	t := &table{title: "One busy partition, 50 ms from its broker", head: "Engine | MB/s"}
	for _, engine := range engines {
		if s := all.where(func(s sample) bool { return s.Engine == engine }); len(s) > 0 {
			t.add(engine, cell("%.1f", s.median(func(s sample) float64 { return float64(s.Input) / 1e6 / s.Wall })))
		}
	}
	return t
}
