package transfer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/source"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// maxVerified bounds the manifests of one tree: an image's limit, plus the top one.
const maxVerified = 10_001

// Part says what a piece of content is to its image.
type Part string

// The parts.
const (
	PartManifest Part = "manifest"
	PartConfig   Part = "config"
	PartLayer    Part = "layer"
)

// Fault is a part of an image that is missing or damaged.
type Fault struct {
	Digest v1.Hash
	Part   Part
	State  State
}

// Report is the result of [Session.Verify]. Its counts are of distinct content.
type Report struct {
	Manifests, Blobs int
	// Foreign has the layers that the image leaves at outside URLs. They are not
	// checked. One that a layout holds, or leaves out on purpose, counts in Blobs instead.
	Foreign []v1.Hash
	// Mismatches says, for each image whose layers contradict its config, how they do. A copy cannot repair that.
	Mismatches map[v1.Hash]string
	// LeftOut has the layers that a layout lacks on purpose. They are no faults.
	LeftOut []v1.Hash
	// Faults are sorted. Nothing is known about the parts of a manifest that is listed here.
	Faults []Fault
}

// Verify checks that a store has every manifest and blob under root. It reads
// the manifests from that store, because they may be the damaged part. After
// an error, the report has the faults that were found before it.
func (s *Session) Verify(ctx context.Context, in store.Reader, root v1.Hash) (Report, error) {
	v := &verifier{session: s, store: in, seen: map[visit]bool{}, report: Report{Mismatches: map[v1.Hash]string{}}}
	var err error
	// One level at a time, so that the depth of the tree does not multiply the goroutines.
	for v.next = []v1.Descriptor{{Digest: root, Size: store.UnknownSize}}; len(v.next) > 0 && err == nil; {
		level := v.next
		v.next = nil
		err = v.each(ctx, level, v.manifest)
	}
	slices.SortFunc(v.report.Faults, func(a, b Fault) int { return cmp.Compare(a.Digest.String(), b.Digest.String()) })
	v.report.Faults = slices.Compact(v.report.Faults)
	slices.SortFunc(v.report.Foreign, func(a, b v1.Hash) int { return cmp.Compare(a.String(), b.String()) })
	return v.report, err
}

// Confirm verifies a tree that has just been repaired. A fault is a [store.ErrDamaged].
func (s *Session) Confirm(ctx context.Context, in store.Reader, root v1.Hash) error {
	report, err := s.fresh().Verify(ctx, in, root)
	if err == nil && len(report.Faults) > 0 {
		return fmt.Errorf("%w: the %s %s", store.ErrDamaged, report.Faults[0].Part, report.Faults[0].Digest)
	}
	return err
}

type verifier struct {
	session *Session
	store   store.Reader

	mu     sync.Mutex
	seen   map[visit]bool
	next   []v1.Descriptor
	report Report
	// foreign counts Report.Foreign.
	foreign int
}

type visit struct {
	counter *int
	digest  v1.Hash
	size    int64
}

func (v *verifier) each(ctx context.Context, descs []v1.Descriptor, check func(context.Context, v1.Descriptor) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(v.session.client.parallelism)
	for _, desc := range descs {
		group.Go(func() error { return check(ctx, desc) })
	}
	return group.Wait()
}

// count adds new content to one of the report's counters, and returns the new count, or 0 for content seen before.
func (v *verifier) count(counter *int, desc v1.Descriptor) int {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.seen[visit{counter, desc.Digest, desc.Size}] {
		return 0
	}
	v.seen[visit{counter, desc.Digest, desc.Size}] = true
	*counter++
	return *counter
}

func (v *verifier) record(digest v1.Hash, part Part, state State, err error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if state == LeftOut {
		v.report.LeftOut = append(v.report.LeftOut, digest)
	} else if err == nil && state != Present {
		v.report.Faults = append(v.report.Faults, Fault{digest, part, state})
	}
	return err
}

func (v *verifier) manifest(ctx context.Context, desc v1.Descriptor) error {
	switch n := v.count(&v.report.Manifests, desc); {
	case n == 0:
		return nil
	case n > maxVerified:
		return fmt.Errorf("%w: more than %d manifests in one image", manifest.ErrTooLarge, maxVerified-1)
	}
	raw, err := store.ReadManifest(ctx, v.store, desc.Digest)
	state, err := stateOf(err)
	if state == Present && desc.Size != store.UnknownSize && desc.Size != int64(len(raw)) {
		state = Damaged
	}
	if state != Present {
		return v.record(desc.Digest, PartManifest, state, err)
	}

	var index struct{ Manifests []v1.Descriptor }
	if json.Unmarshal(raw, &index) == nil && len(index.Manifests) > 0 {
		// The index of a build cache lists layers.
		isManifest := func(entry v1.Descriptor) bool { return entry.MediaType.IsImage() || entry.MediaType.IsIndex() }
		blobs := slices.DeleteFunc(slices.Clone(index.Manifests), isManifest)
		v.mu.Lock()
		v.next = append(v.next, slices.DeleteFunc(index.Manifests, func(entry v1.Descriptor) bool { return !isManifest(entry) })...)
		v.mu.Unlock()
		return v.blobs(ctx, blobs, v1.Hash{})
	}
	from, desc := &source.Source{Store: v.store}, v1.Descriptor{Digest: desc.Digest, Data: raw}
	node, err := from.Tree(ctx, desc)
	if err != nil || len(node.Blobs) == 0 {
		return err
	}
	blobs := slices.Clip(node.Blobs)
	for _, layer := range node.Foreign {
		if store.HoldsForeignLayer(ctx, v.store, layer.Digest) {
			blobs = append(blobs, layer)
		} else if v.count(&v.foreign, layer) > 0 {
			v.locked(func() { v.report.Foreign = append(v.report.Foreign, layer.Digest) })
		}
	}
	if err := v.blobs(ctx, blobs, blobs[0].Digest); err != nil {
		return err
	}
	mismatch, err := source.DiffIDMismatch(node, from.Image(ctx, desc).Config)
	if mismatch != "" {
		v.locked(func() { v.report.Mismatches[desc.Digest] = mismatch })
	}
	if state, err := stateOf(store.Unmark(err)); state != Present {
		return v.record(blobs[0].Digest, PartConfig, state, err)
	}
	return nil
}

func (v *verifier) locked(do func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	do()
}

func (v *verifier) blobs(ctx context.Context, blobs []v1.Descriptor, config v1.Hash) error {
	return v.each(ctx, blobs, func(ctx context.Context, desc v1.Descriptor) error {
		if desc.Digest == (v1.Hash{}) {
			return fmt.Errorf("%w: a descriptor has no digest", manifest.ErrInvalid)
		}
		if v.count(&v.report.Blobs, desc) == 0 {
			return nil
		}
		part := PartLayer
		if desc.Digest == config {
			part = PartConfig
		}
		state, err := v.session.verifyBlob(ctx, v.store, desc)
		return v.record(desc.Digest, part, state, err)
	})
}

// verifyBlob reads from the blob if Stat does not confirm its size, because
// some front ends refuse HEAD, or answer it with no length or a wrong one.
func (s *Session) verifyBlob(ctx context.Context, in store.Reader, desc v1.Descriptor) (State, error) {
	state, _, err := s.verified.Do(ctx, sizedKey{key{in.Location(), desc.Digest}, desc.Size}, func() (State, error) {
		if s.hashes(in) {
			return stateOf(s.hash(ctx, in, desc))
		}
		size, err := in.Stat(ctx, store.Blob, desc.Digest)
		if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrLookupRefused) {
			return stateOf(err)
		}
		if err == nil && size == desc.Size {
			return Present, nil
		}
		if err == nil && size != store.UnknownSize {
			return stateOf(s.hash(ctx, in, desc))
		}
		lastByte, err := in.OpenBlob(ctx, desc, max(desc.Size-1, 0))
		if err == nil {
			defer lastByte.Close()
			_, err = io.Copy(io.Discard, lastByte)
		}
		return stateOf(err)
	})
	return state, err
}
