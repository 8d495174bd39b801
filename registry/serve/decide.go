package serve

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sirupsen/logrus"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
)

// An outcome is what the rules did to an image. Its value is a label of the metrics.
type outcome string

const (
	corrected outcome = "corrected"
	unchanged outcome = "unchanged"
	// refused is an image that no host can run, or to which the rules cannot be applied.
	refused outcome = "refused"
)

type decision struct {
	outcome  outcome
	reason   string
	root     *manifest.Node // nil if the upstream's image is served
	warnings []manifest.Problem
}

func (d decision) report(log *logrus.Entry) {
	switch d.outcome {
	case corrected:
		log.WithField("digest", d.root.Descriptor.Digest.String()).Info("image corrected")
	case unchanged:
		log.WithField("reason", d.reason).Info("image passed through")
	case refused:
		log.WithField("reason", d.reason).Warn("image refused")
	}
	for _, warning := range d.warnings {
		log.Warn(warning.Message)
	}
}

// decide applies the rules to an image. If a part of the image cannot be read, it returns
// an error and no outcome. Otherwise an outage could make an image look as if it needed no correction.
func decide(served v1.Descriptor, source manifest.Source, rules manifest.Options) (decision, error) {
	noWindows := decision{outcome: unchanged, reason: "it has no Windows child"}
	switch mediaType := served.MediaType; {
	case rules.Verbatim():
		return decision{outcome: unchanged, reason: "there are no rules"}, nil
	case !mediaType.IsImage() && !mediaType.IsIndex():
		return decision{outcome: unchanged, reason: fmt.Sprintf("its format, %s, has no os.version", mediaType)}, nil
	case listsOnlyOtherSystems(served.Data):
		return noWindows, nil
	}

	root, plan, err := rewriteForEachHost(source, rules)
	var unread *partError
	switch {
	case errors.As(err, &unread):
		return decision{}, unread
	case err != nil:
		return decision{outcome: refused, reason: err.Error()}, nil //nolint:nilerr // the image was read, so this error is a verdict on it
	case hasCause(plan.Warnings, manifest.CauseNoWindows):
		return noWindows, nil
	}

	d := decision{outcome: unchanged, reason: "the rules change nothing", warnings: plan.Warnings}
	if root.New {
		d.outcome = corrected
		d.root = root
	}
	if servesNoHost(rules, plan) {
		// The other rules still apply, because hosts that are not listed may need them.
		d.outcome = refused
		d.reason = "no host can run it"
	}
	return d, nil
}

// A sparseImage is an image whose Linux children are fetched only when a node asks for them.
type sparseImage struct{ manifest.Source }

// IsSparse implements sourcekind.Sparse.
func (sparseImage) IsSparse() {}

// rewriteForEachHost corrects the image for every host that it can. One mirror serves
// all of a cluster's builds, so a host that cannot be helped must not hold the others back.
func rewriteForEachHost(source manifest.Source, rules manifest.Options) (*manifest.Node, *manifest.Plan, error) {
	rules.AllowUnmatched = true
	root, plan, err := manifest.RewriteSource(sparseImage{source}, rules)
	var refusal *manifest.RefusedError
	if !errors.As(err, &refusal) || !hasCause(refusal.Problems, manifest.CauseUnsafe) {
		return root, plan, err
	}

	// Some clone would break other hosts. Add the hosts one at a time, to leave out only those that need it.
	var safeHosts []platform.Host
	for _, host := range slices.Clone(rules.Hosts) {
		rules.Hosts = append(slices.Clip(safeHosts), host)
		nextRoot, nextPlan, err := manifest.RewriteSource(sparseImage{source}, rules)
		switch {
		case err == nil:
			safeHosts = rules.Hosts
			root, plan = nextRoot, nextPlan
		case !errors.As(err, new(*manifest.RefusedError)):
			return nil, nil, err
		}
	}
	if safeHosts == nil || servesNoHost(rules, plan) {
		return nil, nil, refusal
	}
	plan.Warnings = append(plan.Warnings, manifest.Problem{
		Cause:   manifest.CauseUnsafe,
		Message: "the image is not corrected for some hosts, because that is unsafe: " + refusal.Error(),
	})
	return root, plan, nil
}

func servesNoHost(rules manifest.Options, plan *manifest.Plan) bool {
	if len(rules.Hosts) == 0 {
		// A map lists no hosts. It serves none if the image has none of the builds that it clones from.
		return len(plan.Clones) == 0 && len(plan.Skipped) == 0 && hasCause(plan.Warnings, manifest.CauseNoSuchBuild)
	}
	return !slices.ContainsFunc(plan.Hosts, func(host manifest.HostChange) bool { return !host.After.Fails() })
}

func hasCause(problems []manifest.Problem, cause manifest.Cause) bool {
	return slices.ContainsFunc(problems, func(p manifest.Problem) bool { return p.Cause == cause })
}

// listsOnlyOtherSystems reports whether raw is an index that cannot have a Windows child.
// No rule may change or refuse such an index.
func listsOnlyOtherSystems(raw []byte) bool {
	var index v1.IndexManifest
	if json.Unmarshal(raw, &index) != nil || len(index.Manifests) == 0 {
		return false
	}
	return !slices.ContainsFunc(index.Manifests, mayBeWindows)
}

func mayBeWindows(entry v1.Descriptor) bool {
	if entry.MediaType.IsIndex() || entry.Platform == nil {
		return true
	}
	return entry.Platform.OS == "" || strings.EqualFold(entry.Platform.OS, "windows")
}
