package registry

import (
	"encoding/json"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/winmirror/winmirror/registry/internal/blob"
)

// A scout is a source that looks ahead. A plan must wait for the configs, and
// the target can be asked about the large layers during that round trip.
type scout struct {
	*source
	to store
	// needed reports whether the target is sure to need the image. It may block.
	needed func() bool
	asking errgroup.Group
}

func newScout(via route, needed func() bool) *scout {
	s := &scout{source: via.from, to: via.to, needed: needed}
	s.asking.SetLimit(via.from.run.fanOut())
	return s
}

func (s *scout) Root() ([]byte, error) { return s.Manifest(s.root) }

func (s *scout) Manifest(desc v1.Descriptor) ([]byte, error) {
	raw, err := s.source.Manifest(desc)
	var image struct{ Layers []v1.Descriptor }
	if err == nil && json.Unmarshal(raw, &image) == nil {
		for _, layer := range image.Layers {
			if layer.Size >= blob.Large && layer.Digest != (v1.Hash{}) {
				s.asking.TryGo(func() error { return s.ask(layer) })
			}
		}
	}
	return raw, err
}

func (s *scout) ask(layer v1.Descriptor) (err error) {
	if s.needed() {
		_, err = s.run.scheduler.has(s.ctx, s.to, layer)
	}
	return err
}

// wait returns once no question is under way. One that failed is asked again
// by the transfer, if that needs the answer.
func (s *scout) wait() { _ = s.asking.Wait() }
