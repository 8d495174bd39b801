package registry

import (
	"context"
	"reflect"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// distinct drops the jobs that repeat another, and fails where two would write
// different things under one name. It asks no registry.
func (r *run) distinct(ctx context.Context, jobs []Job) ([]Job, error) {
	type claimant struct {
		position int
		source   Reference
	}
	var kept []Job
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
			kept = append(kept, job)
			continue
		}
		rival := jobs[first.position]
		switch sameRules := rival.Referrers == job.Referrers && reflect.DeepEqual(rival.Rewrite, job.Rewrite); {
		case r.oneSpelling(first.source) == r.oneSpelling(source) && sameRules:
		case target.tag == "":
			kept = append(kept, job)
		default:
			return nil, &ConflictError{First: first.position, Second: i, Target: target, Sources: [2]Reference{first.source, source}}
		}
	}
	return kept, nil
}

// oneSpelling makes references into one layout equal, however its path was written.
func (r *run) oneSpelling(ref Reference) Reference {
	if ref.Local() {
		ref.path = r.shelf(ref).key.path
	}
	return ref
}
