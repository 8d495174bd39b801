package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sync/errgroup"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/layout"
)

const maxAttachments = 10_000

// attachmentTag matches the referrers fallback tag and cosign's tags.
var attachmentTag = regexp.MustCompile(`^sha(256|512)-[0-9a-f]{64,}(\.(sig|att|sbom))?$`)

// fallbackTag lists a digest's referrers in a registry without the API.
func fallbackTag(subject v1.Hash) string {
	return subject.Algorithm + "-" + subject.Hex[:min(len(subject.Hex), 64)]
}

// An attacher copies what is attached to the digests of one image. Signatures
// only ever follow the digest that they name: a new digest gets none.
type attacher struct {
	*task

	mu   sync.Mutex
	seen map[v1.Hash]bool
	next []v1.Hash // subjects that are yet to be searched
}

// attach reports whether the target lacked anything.
func (t *task) attach(ctx context.Context, root *manifest.Node) (bool, error) {
	a := &attacher{task: t, seen: map[v1.Hash]bool{}}
	a.addTree(root)
	lacked, err := a.keepOriginals(ctx, root)
	if err == nil {
		err = a.search(ctx)
	}
	return lacked || t.result.Referrers > 0, err
}

// search goes in rounds, since an attachment can be signed in its turn.
func (a *attacher) search(ctx context.Context) error {
	for len(a.next) > 0 {
		if len(a.seen) > 2*maxAttachments {
			return unread(fmt.Errorf("%w: more than %d manifests are attached to the image", manifest.ErrTooLarge, maxAttachments))
		}
		subjects := a.next
		a.next = nil
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(a.fanOut())
		for _, subject := range subjects {
			group.Go(func() error { return a.copyReferrers(ctx, subject) })
			for _, suffix := range []string{".sig", ".att", ".sbom"} {
				group.Go(func() error { return a.copyCosignTag(ctx, fallbackTag(subject)+suffix) })
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (a *attacher) addTree(node *manifest.Node) {
	if a.seen[node.Descriptor.Digest] {
		return
	}
	if node.New {
		a.seen[node.Descriptor.Digest] = true
		a.result.Unsigned = append(a.result.Unsigned, node.Descriptor.Digest)
	} else {
		a.addSubject(node.Descriptor.Digest)
	}
	for _, child := range node.Children {
		a.addTree(child)
	}
}

func (a *attacher) addSubject(digest v1.Hash) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.seen[digest] {
		a.seen[digest] = true
		a.next = append(a.next, digest)
	}
}

// lacks counts an attachment that the target lacks, and says whether to write it.
func (a *attacher) lacks() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.result.Referrers++
	return a.opts.Mode == Write
}

type placedTag struct {
	place
	tag string
}

// lockTag keeps two images of a run from merging into one tag at once.
func (a *attacher) lockTag(tag string) (unlock func()) {
	held, _ := a.attaching.LoadOrStore(placedTag{a.target.place(), tag}, &sync.Mutex{})
	mu, _ := held.(*sync.Mutex)
	mu.Lock()
	return mu.Unlock
}

// readTag returns the manifest under a tag, verified, or nil if there is none.
func readTag(ctx context.Context, s store, tag string) ([]byte, error) {
	desc, err := s.resolve(ctx, tag)
	if exists, err := found(err); !exists || desc.Data != nil {
		return desc.Data, err
	}
	return readVerified(ctx, s, desc.Digest)
}

// listReferrers returns a subject's referrers, and the index under the
// fallback tag where the store needs one.
func listReferrers(ctx context.Context, s store, subject v1.Hash) ([]v1.Descriptor, *layout.Index, error) {
	listed, indexed, err := s.referrers(ctx, subject)
	if err != nil || indexed {
		return listed, nil, err
	}
	raw, err := readTag(ctx, s, fallbackTag(subject))
	if err != nil {
		return nil, nil, err
	}
	if isImage(raw, subject) {
		return listed, nil, errTagIsImage
	}
	fallback, err := layout.ParseIndex(raw)
	if err != nil {
		return nil, nil, fmt.Errorf("the tag %s is %w", fallbackTag(subject), err)
	}
	return slices.Concat(listed, fallback.Entries()), fallback, nil
}

var errTagIsImage = errors.New("it is the tag of an image")

// isImage tells an image from a list of referrers. Some mirrors tag an image
// that has only a digest as sha256-<hex>, which is the fallback tag.
func isImage(raw []byte, subject v1.Hash) bool {
	var doc struct {
		Config    *v1.Descriptor
		Manifests []v1.Descriptor
	}
	runs := func(desc v1.Descriptor) bool { return desc.Platform != nil && desc.ArtifactType == "" }
	return json.Unmarshal(raw, &doc) == nil && (doc.Config != nil || blob.Matches(subject, raw) || slices.ContainsFunc(doc.Manifests, runs))
}

func (a *attacher) copyReferrers(ctx context.Context, subject v1.Hash) error {
	wanted, _, err := listReferrers(ctx, a.source.store, subject)
	if err != nil && !errors.Is(err, errTagIsImage) {
		return unread(err)
	}
	if len(wanted) == 0 {
		return nil
	}
	defer a.lockTag(fallbackTag(subject))()
	present, fallback, err := listReferrers(ctx, a.target, subject)
	if errors.Is(err, errTagIsImage) || (fallback != nil && a.result.Target.tag == fallbackTag(subject)) {
		return fmt.Errorf("referrers must be listed under the tag %s here, but %w; give that image another", fallbackTag(subject), errTagIsImage)
	}
	if err != nil {
		return err
	}
	has := map[v1.Hash]bool{}
	for _, desc := range present {
		has[desc.Digest] = true
	}

	added := make([]bool, len(wanted))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(a.fanOut())
	for i, desc := range wanted {
		if has[desc.Digest] {
			a.addSubject(desc.Digest)
			continue
		}
		has[desc.Digest] = true
		group.Go(func() (err error) {
			added[i], err = a.copyReferrer(groupCtx, subject, desc)
			return err
		})
	}
	if err := group.Wait(); err != nil || fallback == nil || !slices.Contains(added, true) {
		return err
	}
	for i, desc := range wanted {
		if added[i] {
			fallback.Add(desc)
		}
	}
	raw, err := fallback.Bytes()
	if err != nil {
		return err
	}
	return a.target.publish(ctx, newNode(types.OCIImageIndex, raw), fallbackTag(subject), asAttachment)
}

func (a *attacher) copyReferrer(ctx context.Context, subject v1.Hash, desc v1.Descriptor) (written bool, err error) {
	referrer := a.source.sibling(desc)
	raw, err := referrer.Root()
	if exists, err := found(err); err != nil {
		return false, unread(err)
	} else if !exists {
		a.skip(desc, subject, "it is no longer there")
		return false, nil
	}
	var doc struct{ Subject v1.Descriptor }
	if json.Unmarshal(raw, &doc) != nil || doc.Subject.Digest != subject {
		a.skip(desc, subject, "it does not name that digest as its subject")
		return false, nil //nolint:nilerr // what cannot be read names no subject either
	}
	referrer.root.Data = raw
	node, err := referrer.verbatim()
	if err != nil {
		return false, unread(err)
	}
	a.addSubject(desc.Digest)
	if !a.lacks() {
		return false, nil
	}
	if err := a.push(ctx, node, false); err != nil {
		return false, err
	}
	// Even where it is there already: a registry indexes a referrer when it is put.
	return true, a.target.putManifest(ctx, node)
}

func (a *attacher) skip(referrer v1.Descriptor, subject v1.Hash, reason string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.warn("the source lists %s as attached to %s, but %s; it was left out", referrer.Digest, subject, reason)
}

func newNode(mediaType types.MediaType, raw []byte) *manifest.Node {
	desc := describe(raw)
	desc.MediaType, desc.Data = mediaType, nil
	return &manifest.Node{Descriptor: desc, Raw: raw, New: true}
}
