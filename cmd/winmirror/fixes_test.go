package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"testing"
)

func randomChild(random *rand.Rand) testChild {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	versions := []string{server2019, "10.0.19042.1", server2022, "10.0.20348.2113", "10.0.22000.1", "10.0.26100.1"}
	child := labelled(pick(versions...))
	switch random.IntN(8) {
	case 0:
		child.label = pick("1809", "ltsc2022", "10.0", "20348")
	case 1:
		child.label = ""
	case 2:
		child.label = pick(versions...)
	case 3:
		child.history = "Apply image " + pick(versions...)
	case 4:
		child = labelled("")
	}
	return child
}

// The fix of each JSON result covers one build, and the fix in the text covers them all.
func TestEveryPrintedFixRunsAndGivesTheStatedVerdict_Large(t *testing.T) {
	inTempDir(t, nil)
	textFix, stated := regexp.MustCompile(`fix: +(winmirror .*)`), map[string]bool{}
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		children := make([]testChild, 1+random.IntN(3))
		for i := range children {
			children[i] = randomChild(random)
		}
		if seed == 0 {
			children = []testChild{labelled("10.0.19042.1")} // Microsoft does not document it on 19045
		}
		image := fmt.Sprint("image", seed)
		writeIndex(t, image, children...)
		hosts := " --for 17763,19045,20348,22631,26200 --isolation " + []string{"process", "hyperv", "hostprocess"}[seed%3]
		check := func(image string) (doc checkDocument) {
			must(t, json.Unmarshal([]byte(winmirror("check --format json "+image+hosts).stdout), &doc))
			return doc
		}
		afterFix := map[string]checkDocument{}
		combined := textFix.FindStringSubmatch(winmirror("check oci:" + image + hosts).stdout)
		for i, result := range check("oci:" + image).Results {
			if result.Fix == "" {
				continue
			}
			stated[result.AfterFix] = true
			for _, fix := range []string{result.Fix, combined[1]} {
				if _, ran := afterFix[fix]; !ran {
					target := fmt.Sprintf("oci:%s-fixed:%d", image, len(afterFix))
					if got := winmirror(printedArguments(fix, target)); got.code != 0 {
						t.Fatalf("%+v: %s: got %+v", children, fix, got)
					}
					afterFix[fix] = check(target)
				}
				if got := afterFix[fix].Results[i]; got.Verdict != result.AfterFix && got.Verdict != "ok" {
					t.Errorf("%+v: after %s, %s on %s is %s, want %s", children, fix, got.Host, got.Runtime, got.Verdict, result.AfterFix)
				}
			}
		}
	}
	if len(stated) != 2 || !stated["ok"] || !stated["unknown"] {
		t.Errorf("the fixes stated the verdicts %v, want both ok and unknown", stated)
	}
}
