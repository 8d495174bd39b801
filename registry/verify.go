package registry

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/registry/internal/imagename"
	"github.com/winmirror/winmirror/registry/internal/store"
	"github.com/winmirror/winmirror/registry/internal/transfer"
)

// VerifyOptions configures [Client.Verify].
type VerifyOptions struct {
	// Deep also downloads and hashes the blobs in a registry.
	Deep bool
}

// Verification is the result of verifying one image. The image is complete if
// there is no fault and no error.
type Verification struct {
	// Image has its digest, once that is known.
	Image Reference
	// Manifests and Blobs count the distinct content that was looked for.
	Manifests, Blobs int
	// ForeignLayers counts the layers that are only at outside URLs. In a registry they
	// are not checked. A layout or archive should hold them, so there each is a fault.
	ForeignLayers int
	// LeftOut counts the layers that were left out under Options.Since, by the name
	// of the earlier layout or archive that holds them. They are not checked.
	LeftOut map[string]int
	// Faults does not list the parts of a manifest that is itself listed.
	Faults []Fault
	// Partial is a [*PartialError] if a layout or archive has only some children
	// of an index whole, as an export has.
	Partial error
	// Err is an [*Error] if the image could not be checked to its end.
	Err error
}

// Fault is a part of an image that is missing or damaged.
type Fault struct {
	Digest v1.Hash
	Part   Part
	// Damaged is set if the content is there, with the wrong size or the wrong bytes.
	Damaged bool
	// Reason is set if the content has the right bytes, but contradicts another part. Damaged is then set too.
	Reason string
}

// Part says what a piece of content is to its image.
type Part string

// The parts.
const (
	PartManifest Part = "manifest"
	PartConfig   Part = "config"
	PartLayer    Part = "layer"
	// PartDockerList is the image's entry in Docker's manifest.json. The fault has the image's digest.
	PartDockerList Part = "manifest.json"
)

// Verify checks that every manifest and blob of each image is present at its
// stated size. It hashes all manifests, and the blobs of layouts and archives.
// It compares uncompressed layers with their diff IDs, and manifest.json with the images.
// It uses the connection settings of the source side, and never the cache.
//
// A layout or archive that is named without an image stands for all that it
// lists, including signatures. So there may be more results than images.
func (c *Client) Verify(ctx context.Context, images []Reference, opts VerifyOptions) []Verification {
	c.warnOfSharedLogin(SideSource, images)
	o, hashing := c.newOpener(), transfer.HashCheap
	defer o.close()
	o.cache = ""
	if opts.Deep {
		hashing = transfer.HashAll
	}
	var results []Verification
	for _, image := range images {
		results = append(results, listForVerify(ctx, o, image)...)
	}
	session := c.transfers.NewSession("", hashing)
	forEach(len(results), c.parallelism(), func(i int) string { return results[i].Image.Registry() }, func(i int) {
		if result := &results[i]; result.Err == nil {
			asked := result.Image
			result.Err = wrapError(SideSource, asked, result.verify(ctx, o, session))
		}
	})
	return results
}

// listForVerify returns an empty result for each image that ref stands for.
func listForVerify(ctx context.Context, o *opener, ref Reference) (results []Verification) {
	catalog := o.catalog(ref)
	if catalog == nil || ref.name() != (imagename.Name{}) || ref.hasDigest() {
		return []Verification{{Image: ref.withDefaultTag()}}
	}
	entries, err := catalog.Entries(ctx)
	if err == nil && len(entries) == 0 {
		err = errors.New("it holds no image")
	}
	if err != nil {
		return []Verification{{Image: ref, Err: wrapError(SideSource, ref, err)}}
	}
	for _, entry := range entries {
		results = append(results, Verification{Image: ref.withName(entry.Name).Pinned(entry.Descriptor.Digest)})
	}
	return results
}

func (v *Verification) verify(ctx context.Context, o *opener, session *transfer.Session) error {
	image, err := o.source(ctx, v.Image, "")
	if err != nil {
		return err
	}
	err = image.resolve(ctx, false)
	if errors.Is(err, store.ErrNotFound) && v.Image.hasDigest() {
		image.root.Digest = v.Image.digest // the missing manifest is reported as a fault
	} else if err != nil {
		return err
	}
	v.Image = image.pinned()
	report, err := session.Verify(ctx, image.Store, image.root.Digest)
	v.Manifests, v.Blobs, v.ForeignLayers = report.Manifests, report.Blobs-len(report.LeftOut), len(report.Foreign)
	v.LeftOut = image.countLeftOut(ctx, report.LeftOut)
	for _, fault := range report.Faults {
		v.Faults = append(v.Faults, Fault{Digest: fault.Digest, Part: Part(fault.Part), Damaged: fault.State == transfer.Damaged})
	}
	switch lister, hasList := image.Store.(store.DockerLister); {
	case err != nil:
	case len(v.Faults) > 0:
		v.Partial = image.partial(ctx)
	case hasList:
		if _, fault := lister.DockerChild(image.name.Tag, image.root.Digest); fault != nil {
			v.Faults = append(v.Faults, Fault{Digest: image.root.Digest, Part: PartDockerList, Damaged: true, Reason: fault.Error()})
		}
	}
	if image.Store.Traits().HoldsForeignLayers {
		for _, layer := range report.Foreign {
			v.Faults = append(v.Faults, Fault{Digest: layer, Part: PartLayer})
		}
	}
	for _, digest := range slices.SortedFunc(maps.Keys(report.Mismatches), func(a, b v1.Hash) int { return cmp.Compare(a.Hex, b.Hex) }) {
		v.Faults = append(v.Faults, Fault{Digest: digest, Part: PartManifest, Damaged: true, Reason: report.Mismatches[digest]})
	}
	return err
}
