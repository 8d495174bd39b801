package registry

import (
	"context"
	"errors"
	"slices"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// Read hands one image to use, for [manifest.Check], [manifest.Inspect] or a
// rewrite. The source is valid until use returns. It takes content from the
// cache only after a HEAD request has shown that the registry still has it.
//
// An error from use comes back within an [*Error], as the source's, unless it
// is a [*manifest.RefusedError].
func (c *Client) Read(ctx context.Context, image Reference, use func(manifest.Source) error) error {
	o := c.newOpener()
	defer o.close()
	return o.read(ctx, image, use)
}

// ReadEach is [Client.Read] for many images, and opens each layout or archive
// only once. It calls use concurrently, with the image's position, and returns
// an error or nil for each image.
func (c *Client) ReadEach(ctx context.Context, images []Reference, use func(i int, source manifest.Source) error) []error {
	c.warnOfSharedLogin(SideSource, images)
	o, errs := c.newOpener(), make([]error, len(images))
	defer o.close()
	forEach(len(images), c.parallelism(), func(i int) string { return images[i].Registry() }, func(i int) {
		errs[i] = o.read(ctx, images[i], func(source manifest.Source) error { return use(i, source) })
	})
	return errs
}

func (o *opener) read(ctx context.Context, ref Reference, use func(manifest.Source) error) error {
	image, err := o.source(ctx, ref, "")
	if err == nil {
		err = image.resolve(ctx, true)
	}
	if err == nil {
		image.Confirm = true
		err = image.explainMissing(ctx, use(image.Image(ctx, image.root)))
	}
	return wrapError(SideSource, ref, err)
}

// Stored is an image in a layout or archive.
type Stored struct {
	// Reference has the image's digest, and its full name if one was recorded.
	Reference Reference
	// Referrers is set where the layout holds signatures, other attachments or
	// the indexes that they name, which Job.Referrers will find.
	Referrers bool
}

// Contents lists the images of a layout or archive, for loading them elsewhere
// with [Client.Sync].
func (c *Client) Contents(ctx context.Context, from Mirror) ([]Stored, error) {
	o := c.newOpener()
	defer o.close()
	catalog := o.catalog(from.base)
	if catalog == nil {
		return nil, wrapError(SideSource, from.base, errors.New("only a layout or archive can be read whole"))
	}
	entries, err := catalog.Entries(ctx)
	if err != nil {
		return nil, wrapError(SideSource, from.base, err)
	}
	hasReferrers := slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Role != store.Image })
	var images []Stored
	for _, entry := range entries {
		if entry.Role == store.Image {
			images = append(images, Stored{Reference: from.base.withName(entry.Name).Pinned(entry.Descriptor.Digest), Referrers: hasReferrers})
		}
	}
	return images, nil
}
