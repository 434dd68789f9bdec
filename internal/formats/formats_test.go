package formats

import (
	"errors"
	"strings"
	"testing"

	"github.com/hivepipe/hivepipe/catalog"
)

func TestFor(t *testing.T) {
	text := catalog.Text()
	text.Properties = map[string]string{"text.compression": "none"}
	for want, stored := range map[string]catalog.Format{".parquet": catalog.Parquet(), ".orc": catalog.ORC(), ".txt.gz": text} {
		f, err := For(stored, map[string]string{"text.compression": "gzip"})
		if err != nil || !strings.HasSuffix(f.Extension(), want) {
			t.Errorf("For(%s) = %v, %v; want %s", stored.SerDe, f, err, want)
		}
	}
	text.InputFormat = "org.apache.hadoop.mapred.SequenceFileInputFormat"
	if _, err := For(text, nil); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "SequenceFile") {
		t.Errorf("For a sequence file = %v", err)
	}
}
