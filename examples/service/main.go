// Service embeds a pipeline in an HTTP service, with health, status, metrics
// and a graceful shutdown. It brings its own broker, so it runs as it stands:
//
//	go run ./examples/service
//	curl -d '{"visitor":"ana","url":"/"}' localhost:8080/clicks
//	curl localhost:8080/pipeline/status
//	curl localhost:8080/metrics
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	"github.com/hivepipe/hivepipe"
	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/local"
	"github.com/hivepipe/hivepipe/commit/prom"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/source/kafka"
	"github.com/hivepipe/hivepipe/source/kafka/kafkatest"
)

func main() {
	address := flag.String("listen", "localhost:8080", "address to serve on")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	warehouse, err := os.MkdirTemp("", "hivepipe-service-")
	if err != nil {
		log.Fatal(err)
	}
	slog.Info("serving", "address", listener.Addr(), "warehouse", warehouse)
	if err := run(ctx, listener, warehouse); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, listener net.Listener, warehouse string) error {
	cat, err := local.Open(warehouse)
	if err != nil {
		return err
	}
	broker, err := kafkatest.Start()
	if err != nil {
		return err
	}
	defer broker.Close()
	err = errors.Join(broker.CreateTopic(ctx, "clicks", 1), cat.CreateTable(ctx, catalog.Table{
		Name:          "clicks",
		Columns:       catalog.MustParseSchema("visitor string, url string, ts timestamp"),
		PartitionKeys: catalog.MustParseSchema("dt string, hr string"),
		Format:        catalog.Parquet(),
	}))
	if err != nil {
		return err
	}

	clicks := kafka.Source{Brokers: broker.Addrs(), Topics: []string{"clicks"}, Metadata: kafka.Metadata{Timestamp: "ts"}}
	pipeline := hivepipe.From(clicks).
		EventTime("ts", 5*time.Second).
		PartitionBy(partition.Hourly("dt", "hr")).
		CheckpointEvery(5*time.Second).
		DeadLetters().
		Logger(slog.Default()).
		Into(cat, "clicks")

	metrics := prometheus.NewRegistry()
	metrics.MustRegister(prom.NewCollector(pipeline.Status))
	mux := http.NewServeMux()
	mux.Handle("GET /pipeline/", pipeline.Handler()) // healthz, readyz and status
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("POST /clicks", func(w http.ResponseWriter, r *http.Request) {
		click, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
		if err == nil {
			err = broker.Produce(r.Context(), "clicks", kafkatest.Message{Value: click})
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	return serve(ctx, &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}, listener, pipeline)
}

// serve runs the server and the pipeline until ctx is done or either fails.
func serve(ctx context.Context, server *http.Server, listener net.Listener, pipeline *hivepipe.Pipeline) error {
	group, ctx := errgroup.WithContext(ctx)
	running, stopPipeline := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return pipeline.Run(running) })
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		defer stopPipeline()
		<-ctx.Done()
		grace, cancel := context.WithTimeout(running, 20*time.Second)
		defer cancel()
		// A real broker would keep what is unread for the next start. This one goes with us.
		return errors.Join(server.Shutdown(grace), pipeline.Flush(grace))
	})
	return group.Wait()
}
