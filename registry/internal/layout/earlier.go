package layout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/registry/internal/flight"
	"github.com/winmirror/winmirror/registry/internal/imagename"
	"github.com/winmirror/winmirror/registry/internal/layout/layoutfs"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// earlierLayers decides which layers a target leaves out, because loading the
// earlier layouts puts them into a registry, or finds them there.
type earlierLayers struct {
	// images has, for each layer, the earlier images that should hold it.
	images map[v1.Hash][]*earlierImage
	// inherited has the layers that an earlier layout has left out itself.
	inherited leftOutLayers

	intact  flight.Group[storedBlob, bool]
	decided flight.Group[v1.Hash, *leftOutLayer]
	warn    func(message string)
	warned  sync.Map // by *Catalog
}

// An earlierImage is an entry of an earlier layout.
type earlierImage struct {
	catalog *Catalog
	name    imagename.Name
	// blobs are all that it should hold.
	blobs []v1.Hash
}

type storedBlob struct {
	catalog *Catalog
	digest  v1.Hash
}

func newEarlierLayers(warn func(message string)) *earlierLayers {
	return &earlierLayers{images: map[v1.Hash][]*earlierImage{}, inherited: leftOutLayers{}, warn: warn}
}

// earlierLayers lists the layouts of Options.Since, and hashes nothing yet.
func (s *Set) earlierLayers(ctx context.Context, target Path) (*earlierLayers, error) {
	e := newEarlierLayers(s.opts.Warn)
	for _, path := range s.opts.Since {
		if path.Kind == "" {
			return nil, errors.New("only a layout or archive can be an earlier one")
		}
		if err := e.addLayout(ctx, s.Catalog(path), filepath.Base(target.Name)); err != nil {
			return nil, fmt.Errorf("the earlier %s%s: %w", path.Kind, path.Name, err)
		}
	}
	return e, nil
}

func (e *earlierLayers) addLayout(ctx context.Context, c *Catalog, target string) error {
	entries, err := c.Entries(ctx)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Role != store.Image {
			continue
		}
		if err := e.addImage(c, entry, target); err != nil {
			return err
		}
	}
	return nil
}

// addImage skips the layers that were left to a file named target, because the new target takes the place of that file.
func (e *earlierLayers) addImage(c *Catalog, entry store.Entry, target string) error {
	view := c.view()
	needs, err := needsOf(view, entry.Descriptor)
	if err != nil {
		return err
	}
	image := &earlierImage{catalog: c, name: entry.Name}
	for digest, need := range needs {
		if layer, recorded := view.leftOut[digest]; recorded {
			if !strings.EqualFold(layer.From, target) {
				e.inherited.add(layer)
				e.inherited.add(image.asHolderOf(digest))
			}
			continue
		}
		if need.foreign {
			present, err := hasBlob(view, digest)
			if err != nil {
				return err
			}
			if !present {
				continue // the image loads without it
			}
		}
		image.blobs = append(image.blobs, digest)
		if need.layer {
			e.images[digest] = append(e.images[digest], image)
		}
	}
	return nil
}

func (image *earlierImage) asHolderOf(digest v1.Hash) leftOutLayer {
	layer := leftOutLayer{Digest: digest, From: filepath.Base(image.catalog.Path.Name)}
	if image.name.Repository != "" {
		layer.Repositories, layer.Names = []string{image.name.Repository}, []string{image.name.WithTag("").String()}
	}
	return layer
}

// find returns the record for a layer that is to be left out, or nil.
//
// A layer is left out only if an earlier image that has it is whole. An image
// with a damaged part cannot be loaded, so its other layers may never arrive either.
func (e *earlierLayers) find(ctx context.Context, digest v1.Hash) (*leftOutLayer, error) {
	images := e.images[digest]
	inherited, isInherited := e.inherited[digest]
	if len(images) == 0 {
		if isInherited {
			return &inherited, nil
		}
		return nil, nil
	}
	layer, _, err := e.decided.Do(ctx, digest, func() (*leftOutLayer, error) {
		for _, image := range images {
			whole, err := e.isWhole(ctx, image)
			if err != nil {
				return nil, fmt.Errorf("hashing the earlier %s: %w", image.catalog.Path.Name, err)
			}
			if whole {
				return e.record(digest, image), nil
			}
		}
		return nil, nil
	})
	return layer, err
}

// record names the layout of holder, and every repository where a load may find the layer.
func (e *earlierLayers) record(digest v1.Hash, holder *earlierImage) *leftOutLayer {
	var repositories, names []string
	for _, image := range e.images[digest] {
		other := image.asHolderOf(digest)
		repositories, names = append(repositories, other.Repositories...), append(names, other.Names...)
	}
	layer, inherited := holder.asHolderOf(digest), e.inherited[digest]
	layer.Repositories, layer.Names = union(repositories, inherited.Repositories), union(names, inherited.Names)
	return &layer
}

func (e *earlierLayers) isWhole(ctx context.Context, image *earlierImage) (bool, error) {
	for _, digest := range image.blobs {
		intact, _, err := e.intact.Do(ctx, storedBlob{image.catalog, digest}, func() (bool, error) {
			return isIntact(ctx, image.catalog.view(), digest)
		})
		if err != nil {
			return false, err
		}
		if !intact {
			e.warnOfDamage(image.catalog)
			return false, nil
		}
	}
	return true, nil
}

func (e *earlierLayers) warnOfDamage(c *Catalog) {
	if _, warned := e.warned.LoadOrStore(c, true); !warned && e.warn != nil {
		e.warn(fmt.Sprintf("the earlier %s has an image with a missing or damaged part, so no layer is left out for that image", filepath.Base(c.Path.Name)))
	}
}

// isIntact reports whether a blob is there and has its digest.
func isIntact(ctx context.Context, in layoutfs.Reader, digest v1.Hash) (bool, error) {
	file, _, err := in.Open(layoutfs.BlobName(digest))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer file.Close()
	return layoutfs.CopyHashed(ctx, io.Discard, file, digest)
}
