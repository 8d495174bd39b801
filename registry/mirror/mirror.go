// Package mirror audits a cluster against real registries, and brings the cluster's mirror up to date.
//
// It reads images as a node would: from the mirror first, and with the pull secrets of its pods.
// It never changes the cluster, and never deletes from a registry.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/winmirror/winmirror/manifest/audit"
	"github.com/winmirror/winmirror/platform/kube"
	"github.com/winmirror/winmirror/registry"
)

// Options says where the images are, and how to judge them.
type Options struct {
	// Mirror is the mirror of the nodes. It may be zero, except for [Fix].
	Mirror registry.Mirror
	// Client.Source is for the images' own registries, and Client.Target for the mirror.
	// With Client.Mode set to [registry.DryRun], [Fix] only plans.
	Client registry.Options
	// Logins has the pull secrets to try for each image, before the logins of Client.
	// The keys are those of [audit.Images]. A pull secret is never sent to the mirror.
	Logins map[string][]authn.AuthConfig
	// Audit has the exceptions and limits. Its readers are set by this package.
	Audit audit.Options
}

// Report is an audit, with what was learnt about the mirror.
type Report struct {
	*audit.Report
	// NeedsLogin is set if the mirror gave any of its images only after a login, which the nodes then need too.
	NeedsLogin bool
	// Serve is set if an image needs a correction and the mirror is winmirror's pull-through mirror.
	// Such a mirror accepts no writes. Its own options decide what it corrects.
	Serve bool
	// SharedPrefix is set if [Fix] would refuse the mirror with a [*SharedPrefixError].
	SharedPrefix bool
	// Written has the result of each copy that [Fix] made, tried or planned.
	Written []registry.Result
}

// SharedPrefixError means that images of several registries would share one prefix of the mirror, and could replace each other.
type SharedPrefixError struct {
	Mirror     registry.Mirror
	Registries []string
}

func (e *SharedPrefixError) Error() string {
	return fmt.Sprintf("the images of %s would share the mirror %s, where two images of one name replace each other", strings.Join(e.Registries, ", "), e.Mirror)
}

// Audit judges a cluster. With a mirror, it judges the images that the nodes get
// from there, and compares each of them with its source.
func Audit(ctx context.Context, cluster kube.Inventory, opts Options) *Report {
	r := newReader(opts)
	defer r.close()
	return r.withLoginCheck(ctx, r.audit(ctx, cluster))
}

// Images lists the images that a cluster's Windows nodes may have to pull; see [audit.List].
func Images(ctx context.Context, cluster kube.Inventory, opts Options) (names []string, unknown []error) {
	r := newReader(opts)
	defer r.close()
	return audit.List(ctx, cluster, r.auditOptions())
}

// Fix audits a cluster, copies each image that a label corrects into the mirror, and refreshes each
// stale one. It returns an audit of the result. A tag keeps every build that it serves. An image whose
// tag in the mirror cannot be read is left alone, and a failed copy stops no other.
//
// It returns an error only before it has written anything. That may be a [*SharedPrefixError].
func Fix(ctx context.Context, cluster kube.Inventory, opts Options) (*Report, error) {
	if opts.Mirror.Registry() == "" {
		return nil, errors.New("the mirror of a cluster must be in a registry")
	}
	r := newReader(opts)
	defer r.close()
	if registries := sharingPrefix(cluster, opts.Mirror); registries != nil && !r.isServe(ctx) {
		return nil, &SharedPrefixError{opts.Mirror, registries}
	}
	report := r.audit(ctx, cluster)
	if report.Serve || ctx.Err() != nil {
		return r.withLoginCheck(ctx, report), nil
	}
	written, err := r.write(ctx, report.Corrections)
	if err != nil {
		return nil, err
	}
	changesMirror := func(result registry.Result) bool {
		// Unchanged means that someone else has written the image since the audit.
		return result.Status == registry.Pushed || result.Status == registry.Unchanged
	}
	if slices.ContainsFunc(written, changesMirror) {
		r.opts.Audit.Done = nil // the caller counts each image once
		report = r.audit(ctx, cluster)
	}
	report.Written = written
	return r.withLoginCheck(ctx, report), nil
}

// sharingPrefix returns the cluster's registries if several of them would have one path in the mirror, and else nil.
func sharingPrefix(cluster kube.Inventory, mirror registry.Mirror) []string {
	if mirror.PerRegistry() {
		return nil
	}
	registries := map[string]bool{}
	for name := range audit.Images(cluster) {
		if image, err := parse(name); err == nil { // the audit reports an invalid name when it reads the image
			registries[image.Registry()] = true
		}
	}
	if len(registries) < 2 {
		return nil
	}
	return slices.Sorted(maps.Keys(registries))
}

func isPending(c *audit.Correction) bool { return !c.Current && c.Err == nil }

func (r *reader) audit(ctx context.Context, cluster kube.Inventory) *Report {
	report := &Report{Report: audit.Run(ctx, cluster, r.auditOptions())}
	if r.opts.Mirror != (registry.Mirror{}) && slices.ContainsFunc(report.Corrections, isPending) {
		report.Serve = r.isServe(ctx)
		report.SharedPrefix = !report.Serve && sharingPrefix(cluster, r.opts.Mirror) != nil
	}
	return report
}

// withLoginCheck sets report.NeedsLogin. That may take a request for each repository, so only the final report gets it.
func (r *reader) withLoginCheck(ctx context.Context, report *Report) *Report {
	report.NeedsLogin = r.client(login{}).NeedsLogin(ctx, r.oneImagePerRepository(), r.opts.Mirror)
	return report
}

func (r *reader) isServe(ctx context.Context) bool {
	return r.client(login{}).IsServe(ctx, r.opts.Mirror)
}

// write copies each image with the login that has read it. The results are in the order of the corrections.
func (r *reader) write(ctx context.Context, corrections []*audit.Correction) ([]registry.Result, error) {
	var jobs []registry.Job
	positions := map[login][]int{} // the indexes in jobs of each login's jobs
	for _, c := range corrections {
		if !isPending(c) {
			continue
		}
		source, err := parse(c.Image)
		if err != nil {
			return nil, err
		}
		target, err := r.opts.Mirror.Target(source)
		if err != nil {
			return nil, err
		}
		used := r.loginFor(source)
		positions[used] = append(positions[used], len(jobs))
		jobs = append(jobs, registry.Job{Source: source, Target: target, Rewrite: c.Options})
	}

	if jobs == nil {
		return nil, nil
	}
	results := make([]registry.Result, len(jobs))
	for used, own := range positions {
		var ownJobs []registry.Job
		for _, at := range own {
			ownJobs = append(ownJobs, jobs[at])
		}
		// Each image has one correction and a target of its own, so there is no conflict.
		ownResults, err := r.client(used).Sync(ctx, ownJobs)
		if err != nil {
			return nil, err
		}
		for i, at := range own {
			results[at] = ownResults[i]
		}
	}
	return results, nil
}
