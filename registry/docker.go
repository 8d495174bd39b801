package registry

import (
	"context"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// This file connects the one child that Docker's manifest.json names with the hosts.

// planDockerChild chooses the child for the job's hosts, if the target has a manifest.json.
func (p *plan) planDockerChild(ctx context.Context, job task, root *manifest.Node) error {
	lister, ok := p.target.(store.DockerLister)
	if !ok || len(job.Rewrite.Hosts) == 0 || !lister.WritesDockerList() {
		return nil
	}
	child, warnings, err := manifest.ChooseDockerChild(p.asSource(ctx, root), job.Rewrite)
	p.dockerChild = child
	p.result.Plan.Warnings = append(p.result.Plan.Warnings, warnings...)
	return err
}

// hasDockerListing is false if the target's manifest.json is wrong about an image, or names another child than the plan.
func (p *plan) hasDockerListing(image v1.Hash) bool {
	lister, ok := p.target.(store.DockerLister)
	if !ok || !lister.WritesDockerList() {
		return true
	}
	named, fault := lister.DockerChild(p.result.Target.tag, image)
	return fault == nil && (p.dockerChild == v1.Hash{} || p.dockerChild == named)
}

// Image returns the image whose top manifest is root. In a Docker archive that is a [sourcekind.DockerArchive].
func (s *sourceImage) Image(ctx context.Context, root v1.Descriptor) manifest.Source {
	image := s.Source.Image(ctx, root)
	if lister, ok := s.Store.(store.DockerLister); ok && s.ref.kind == inDockerArchive {
		return dockerArchiveImage{image, lister, s.name.Tag, root.Digest}
	}
	return image
}

type dockerArchiveImage struct {
	manifest.Source
	lister store.DockerLister
	tag    string
	root   v1.Hash
}

// DockerChild implements [sourcekind.DockerArchive].
func (i dockerArchiveImage) DockerChild() v1.Hash {
	child, _ := i.lister.DockerChild(i.tag, i.root) // Docker cannot load a faulty entry either
	return child
}
