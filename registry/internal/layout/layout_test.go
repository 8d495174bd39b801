package layout

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
)

func TestNamesAppearOnlyWithTheCommitButBlobsAreKept(t *testing.T) {
	onBothMedia(t, func(t *testing.T, open opener) {
		open.commitImage(t, "tag", "old")
		l := open()
		putImage(t, l, "tag", "new")
		l.Close()
		open.wantImages(t, map[string]string{"tag": manifestOf("old")})
		open.wantBlobs(t, true, "old", "new")
	})
}

func TestCommitMovesItsOwnNamesOnly(t *testing.T) {
	onBothMedia(t, func(t *testing.T, open opener) {
		open.commitImage(t, "moved", "old")
		open.commitImage(t, "kept", "other")
		open.commitImage(t, "moved", "new")
		open.wantImages(t, map[string]string{"kept": manifestOf("other"), "moved": manifestOf("new")})
	})
}

func TestWritersAtOnceLoseNothing(t *testing.T) {
	onBothMedia(t, func(t *testing.T, open opener) {
		want := map[string]string{}
		var writers sync.WaitGroup
		for i := range 6 {
			name := strconv.Itoa(i)
			want[name] = manifestOf("base", name)
			writers.Go(func() { open.commitImage(t, name, "base", name) })
		}
		writers.Wait()
		open.wantImages(t, want)
	})
}

func TestFailedWriteLeavesTheOldBlobOrNone(t *testing.T) {
	onBothMedia(t, func(t *testing.T, open opener) {
		open.commitImage(t, "tag", "old")
		l := open()
		for _, content := range []string{"old", "new"} {
			cut := io.MultiReader(strings.NewReader(content[:1]), iotest.ErrReader(io.ErrUnexpectedEOF))
			if err := l.PutBlob(t.Context(), digestOf(content), cut); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("got %v, want the reader's error", err)
			}
		}
		l.Close()
		open.wantBlobs(t, true, "old")
		open.wantBlobs(t, false, "new")
	})
}
