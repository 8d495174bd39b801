package registry

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
)

// repeats gives, by position, the earlier job that each repeated one repeats.
// It fails where two would write different things under one name, and asks no registry.
func (r *run) repeats(ctx context.Context, jobs []Job) (map[int]int, error) {
	type claimant struct {
		position int
		source   Reference
	}
	repeated := map[int]int{}
	claims := map[Reference]claimant{}
	for i, job := range jobs {
		source := job.Source.withDefaultTag()
		// A layout knows the tag of an image that was named without one.
		if source.Local() && source.tag == "" {
			if opened, err := r.openSource(ctx, source); err == nil {
				source = opened.ref
			}
		}
		target := job.Target.filledFrom(source)
		claim := r.oneSpelling(target)
		if claim.digest = (v1.Hash{}); target.tag == "" {
			claim.digest = source.digest // pushes by digest cannot collide, only repeat
		}

		first, taken := claims[claim]
		if !taken {
			claims[claim] = claimant{i, source}
			continue
		}
		switch {
		case r.oneSpelling(first.source) == r.oneSpelling(source) && sameRules(jobs[first.position], job):
			repeated[i] = first.position
		case target.tag == "":
		case source.hasDigest() && source.digest == first.source.digest && sameRules(jobs[first.position], job):
			// One image under two names. Each may have signatures of its own.
		default:
			return nil, &ConflictError{First: first.position, Second: i, Target: target, Sources: [2]Reference{first.source, source}}
		}
	}
	return repeated, nil
}

// sameRules reports whether two jobs ask the same of their source.
func sameRules(a, b Job) bool {
	lists := func(job Job) []string {
		o := job.Rewrite
		return slices.Concat(asSet(o.Platforms), asSet(o.Map), asSet(o.Hosts))
	}
	rest := func(job Job) manifest.Options {
		job.Rewrite.Platforms, job.Rewrite.Map, job.Rewrite.Hosts = nil, nil, nil
		return job.Rewrite
	}
	return a.Referrers == b.Referrers && a.Target.digest == b.Target.digest && slices.Equal(lists(a), lists(b)) && reflect.DeepEqual(rest(a), rest(b))
}

func asSet[T any](items []T) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprintf("%#v", item)
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// oneSpelling makes references into one layout equal, however its path was written.
func (r *run) oneSpelling(ref Reference) Reference {
	if ref.Local() {
		ref.path = r.shelf(ref).key.path
	}
	return ref
}
