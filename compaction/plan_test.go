package compaction_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/hivepipe/hivepipe/compaction"
	"github.com/hivepipe/hivepipe/storage"
)

func ExamplePlan() {
	files := []storage.Info{{Name: "a", Size: 40}, {Name: "b", Size: 90}, {Name: "c", Size: 70}, {Name: "d", Size: 30}, {Name: "_SUCCESS"}}
	for _, group := range compaction.Plan(files, 100) {
		fmt.Println(group[0].Name, group[1].Name)
	}
	// Output: a d
}

func TestPlanLeavesNothingMoreToMerge(t *testing.T) {
	const target = 1000
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		left := map[string]storage.Info{}
		var files []storage.Info
		for i := range random.IntN(60) {
			f := storage.Info{Name: fmt.Sprint(i), Size: 1 + random.Int64N(1+random.Int64N(1200)), ModTime: time.Unix(random.Int64N(50), 0)}
			files, left[f.Name] = append(files, f), f
		}
		var after []storage.Info
		for _, group := range compaction.Plan(files, target) {
			merged := storage.Info{Name: "merged"}
			for _, f := range group {
				if _, ok := left[f.Name]; !ok || f.Size >= target*3/4 {
					t.Fatalf("seed %d: %+v is large, or merged twice", seed, f)
				}
				delete(left, f.Name)
				merged.Size += f.Size
			}
			if len(group) < 2 || merged.Size > target || !slices.IsSortedFunc(group, func(a, b storage.Info) int { return a.ModTime.Compare(b.ModTime) }) {
				t.Fatalf("seed %d: group %+v", seed, group)
			}
			after = append(after, merged)
		}
		for _, f := range left {
			after = append(after, f)
		}
		if again := compaction.Plan(after, target); len(again) > 0 {
			t.Fatalf("seed %d: a second pass would merge %+v", seed, again)
		}
	}
}
