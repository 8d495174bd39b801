package serve

import (
	"context"
	"errors"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sirupsen/logrus"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/store"
	"github.com/winmirror/winmirror/registry/serve/internal/storage"
)

// tags finds the manifest to serve for a tag.
type tags struct {
	manifests *manifests
	corrector *corrector
	refresh   time.Duration
	timeouts  timeouts
	log       logrus.FieldLogger
}

type resolved struct {
	manifest v1.Descriptor
	from     origin
}

// resolve asks the upstream, unless its last answer is recent enough. If the upstream fails, or is
// slow to name a digest, the last answer is served. The call to the upstream continues in the background.
func (t *tags) resolve(ctx context.Context, repo repository, tag string) (resolved, error) {
	last := repo.records.Tag(tag)
	if last == nil {
		return t.check(ctx, repo, tag)
	}
	started := time.Now()
	age := started.Sub(last.Checked)
	isRecent := age >= 0 && age < t.refresh // a negative age is from a wrong clock
	if isRecent && !hasMoved(last) {
		if found, err := t.correctStored(ctx, repo, last.Source); err == nil {
			return resolved{found, fromStorage}, nil
		}
	}

	soon, cancel := context.WithDeadlineCause(ctx, started.Add(t.timeouts.stale), errNoAnswer)
	defer cancel()
	found, err := t.check(soon, repo, tag)
	if err == nil || errors.Is(err, store.ErrNotFound) || ctx.Err() != nil {
		return found, err
	}
	isSlow := soon.Err() != nil

	// Meanwhile this call, another call or another replica may have learned of a new digest.
	last = repo.records.Tag(tag)
	if isSlow && hasMoved(last) {
		found, err = t.awaitMoved(ctx, repo, tag, last)
		// Slowness alone is no reason to serve an image that is known to be old.
		onlySlow := errors.Is(err, errNoAnswer) && repo.failureSince(started) == nil
		if err == nil || onlySlow {
			return found, err
		}
	}
	if known := t.lastKnown(ctx, repo, last); known != nil {
		t.log.WithField("image", repo.String()+":"+tag).WithError(repo.explain(err)).Warn("serving the last known digest")
		return resolved{*known, fromStale}, nil
	}
	if isSlow {
		// There is no stored answer to serve, so wait for the upstream as long as the client does.
		return t.check(ctx, repo, tag)
	}
	return found, err
}

// hasMoved reports whether the upstream has named a new digest, whose image has not been corrected yet.
func hasMoved(last *storage.Tag) bool { return last != nil && last.MovedTo != v1.Hash{} }

// awaitMoved waits for the image that the tag has moved to. It leaves time to find the last known one.
func (t *tags) awaitMoved(ctx context.Context, repo repository, tag string, last *storage.Tag) (resolved, error) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, deadline.Add(-t.timeouts.recall), errNoAnswer)
		defer cancel()
	}
	key := repo.String() + ":" + tag + "@" + last.MovedTo.String()
	return repo.tagCalls.Do(ctx, key, func(ctx context.Context) (resolved, error) {
		return t.adopt(ctx, repo, tag, last.MovedTo, last.Checked)
	})
}

// correctStored applies the current rules to an image that the storage should have.
func (t *tags) correctStored(ctx context.Context, repo repository, source v1.Hash) (v1.Descriptor, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, t.timeouts.recall, errNoAnswer)
	defer cancel()
	found, _, err := t.corrector.correct(ctx, repo, source)
	return found, err
}

// lastKnown returns the answer for a tag without the upstream's help, or nil.
func (t *tags) lastKnown(ctx context.Context, repo repository, last *storage.Tag) *v1.Descriptor {
	if last == nil {
		return nil
	}
	if found, err := t.correctStored(ctx, repo, last.Source); err == nil {
		return &found
	}
	if last.Served == last.Source {
		// Earlier rules left this image as it is, but the current rules might correct it. So it cannot be served.
		return nil
	}
	// If the record cannot be read, the caller reports the upstream's error.
	found, _ := repo.records.Descriptor(storage.Manifest, last.Served)
	return found
}

// check asks the upstream for the tag, corrects the image, and records the result.
// Its error is [store.ErrNotFound] only if the tag does not exist.
func (t *tags) check(ctx context.Context, repo repository, tag string) (resolved, error) {
	return repo.tagCalls.Do(ctx, repo.String()+":"+tag, func(ctx context.Context) (resolved, error) {
		asked := time.Now()
		source, err := t.lookUp(ctx, repo, tag)
		if errors.Is(err, store.ErrNotFound) {
			t.warnUnlessStored(repo.records.RemoveTag(tag))
		}
		if err != nil {
			return resolved{}, err
		}
		last := repo.records.Tag(tag)
		isNewDigest := last != nil && last.Source != source && last.MovedTo != source
		if isNewDigest && !isNewer(last, asked) {
			// Reading the new image may take long. Record the move first, so that other requests wait for that image.
			last.MovedTo = source
			last.Checked = asked
			t.warnUnlessStored(repo.records.SetTag(tag, *last))
		}
		return t.adopt(ctx, repo, tag, source, asked)
	})
}

// lookUp returns the upstream's digest for a tag.
func (t *tags) lookUp(ctx context.Context, repo repository, tag string) (v1.Hash, error) {
	found, err := ask(ctx, repo, func(ctx context.Context) (v1.Descriptor, error) {
		found, err := upstreamStore{repo.open(repo.metadata)}.Resolve(ctx, tag)
		if errors.Is(err, manifest.ErrSchema1) {
			return readByTag(ctx, repo, tag)
		}
		return found, err
	})
	if err == nil && found.Data != nil {
		// A HEAD request was not enough, so the manifest has been read. Storing it saves a second read.
		_, err = t.manifests.add(repo, found.Digest, found.Data)
	}
	return found.Digest, err
}

// adopt corrects the image that the upstream named when it was asked, and records it for the tag.
func (t *tags) adopt(ctx context.Context, repo repository, tag string, source v1.Hash, asked time.Time) (resolved, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, t.timeouts.answer, errNoAnswer)
	defer cancel()
	served, from, err := t.corrector.correct(ctx, repo, source)
	if err != nil {
		return resolved{}, &partError{source, err}
	}
	last := repo.records.Tag(tag)
	if last != nil && isNewer(last, asked) {
		return resolved{served, from}, nil
	}
	changed := last == nil || last.Source != source || last.Served != served.Digest || hasMoved(last)
	// With Options.Refresh, the time of the check must be stored even if nothing else has changed.
	if changed || t.refresh > 0 {
		record := storage.Tag{Source: source, Served: served.Digest, Checked: asked}
		t.warnUnlessStored(repo.records.SetTag(tag, record))
	}
	return resolved{served, from}, nil
}

// isNewer reports whether a later call has written the record. A time in the future is from a wrong clock.
func isNewer(last *storage.Tag, asked time.Time) bool {
	return last.Checked.After(asked) && last.Checked.Before(time.Now())
}

func (t *tags) warnUnlessStored(err error) {
	if err != nil {
		t.log.WithError(err).Warn("the tag's last known digest was not updated")
	}
}
