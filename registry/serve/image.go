package serve

import (
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/source"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// A partError is a part of an image that could not be read or stored. A missing part is an
// upstream fault. It is reported as 502, so that the client does not think that the tag is gone.
type partError struct {
	digest v1.Hash
	err    error
}

func (e *partError) Error() string { return fmt.Sprintf("%s: %v", e.digest, e.err) }

func (e *partError) Unwrap() error {
	if errors.Is(e.err, store.ErrNotFound) {
		return errUpstream
	}
	return e.err
}

// image returns the image whose top manifest is root, which has its Data. Its reads use ctx.
func (m *manifests) image(ctx context.Context, repo repository, root v1.Descriptor) manifest.Source {
	return source.NewImage(root, func(kind store.Kind, desc v1.Descriptor) (data []byte, err error) {
		switch {
		case kind == store.Blob:
			data, err = m.config(ctx, repo, desc)
		case desc.Digest == root.Digest:
			// Only a signed schema 1 manifest gets here, because its digest does not cover all its bytes.
			data = root.Data
		default:
			var found v1.Descriptor
			found, _, err = m.get(ctx, repo, desc.Digest)
			data = found.Data
		}
		if err != nil {
			return nil, &partError{desc.Digest, err}
		}
		return data, nil
	})
}
