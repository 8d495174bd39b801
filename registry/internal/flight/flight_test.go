package flight

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// crowd has ten callers ask at once for work that takes a second, and fails at first.
func crowd(t *testing.T, failures int32) (runs, owners, failed int32) {
	var (
		g                      Group[string, int]
		ran, owned, miscarried atomic.Int32
		callers                sync.WaitGroup
	)
	for range 10 {
		callers.Go(func() {
			value, own, err := g.Do(t.Context(), "key", func() (int, error) {
				time.Sleep(time.Second)
				if ran.Add(1) <= failures {
					return 0, io.EOF
				}
				return 7, nil
			})
			switch {
			case err != nil:
				miscarried.Add(1)
			case value != 7:
				t.Errorf("got %d, want 7", value)
			case own:
				owned.Add(1)
			}
		})
	}
	callers.Wait()
	return ran.Load(), owned.Load(), miscarried.Load()
}

func TestSuccessIsSharedAndFailureIsItsCallersAlone(t *testing.T) {
	for failures := range int32(maxTurns) {
		synctest.Test(t, func(t *testing.T) {
			if runs, owners, failed := crowd(t, failures); runs != failures+1 || owners != 1 || failed != failures {
				t.Errorf("after %d failures: %d runs, %d owners, %d callers failed", failures, runs, owners, failed)
			}
		})
	}
}

func TestHopelessWorkIsSoonTriedSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		if _, _, failed := crowd(t, 10); failed != 10 || time.Since(start) != (maxTurns+1)*time.Second {
			t.Errorf("%d callers failed in %s of turns", failed, time.Since(start))
		}
	})
}

func TestWaiterLeavesWithItsContextAndOtherKeysDoNotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Group[string, int]
		finish := make(chan int)
		defer close(finish)
		go func() { _, _, _ = g.Do(t.Context(), "slow", func() (int, error) { return <-finish, nil }) }()
		synctest.Wait()

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		quick := func() (int, error) { return 1, nil }
		if value, own, err := g.Do(ctx, "other", quick); value != 1 || !own || err != nil {
			t.Errorf("another key gave %d, %t, %v", value, own, err)
		}
		if _, own, err := g.Do(ctx, "slow", quick); own || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the busy key gave %t, %v", own, err)
		}
	})
}

func TestFirstOfferStandsInForTheWork(t *testing.T) {
	var g Group[string, int]
	g.Offer("key", 1)
	g.Offer("key", 2)
	if value, own, err := g.Do(t.Context(), "key", func() (int, error) { return 3, nil }); value != 1 || own || err != nil {
		t.Errorf("got %d, %t, %v", value, own, err)
	}
}
