package audit

import (
	"errors"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
)

// mirrorBuilds is what a tag in the mirror serves. A correction must keep all
// of it, because nodes that this audit does not see may depend on it.
type mirrorBuilds struct {
	image manifest.Source
	// hosts has a host for each Windows entry, under the first isolation that starts that entry.
	hosts map[platform.Isolation][]platform.Host
	// verdicts say how the mirror's image runs on those hosts, with a finding for each runtime.
	verdicts verdicts
	// platforms are filters that select the mirror's children, except for clones and attestations.
	platforms []platform.Filter
	// indexOnly is set if the image has clones, and they were made with [manifest.Options.IndexOnly].
	indexOnly bool
}

func buildsServedBy(mirrored manifest.Source) (*mirrorBuilds, error) {
	children, err := manifest.Inspect(mirrored)
	if err != nil {
		return nil, err
	}
	m := &mirrorBuilds{image: mirrored, hosts: map[platform.Isolation][]platform.Host{}, indexOnly: hasOnlyIndexOnlyClones(children)}
	for _, c := range children {
		label, _ := platform.ParseOSVersion(c.Platform.OSVersion) // zero for other systems
		if !c.Clone && !c.Attestation && c.Platform.OS != "" {
			m.platforms = append(m.platforms, platform.Filter{OS: c.Platform.OS, Architecture: c.Platform.Architecture, Variant: c.Platform.Variant, Build: label.Build})
		}
		if label.Build == 0 {
			continue
		}
		// HostProcess starts every image, so there is always such an isolation.
		first := slices.IndexFunc(isolations, func(i platform.Isolation) bool { return !i.Starts(label.Build, c.Real.Build).Fails() })
		m.hosts[isolations[first]] = append(m.hosts[isolations[first]], platform.Host{Build: label.Build, Architecture: c.Platform.Architecture})
	}
	m.verdicts, err = m.check(mirrored)
	return m, err
}

// hasOnlyIndexOnlyClones reports whether there are clones, and each is a second entry for an original's digest.
func hasOnlyIndexOnlyClones(children []manifest.Child) bool {
	isOriginal := map[v1.Hash]bool{}
	var clones []v1.Hash
	for _, c := range children {
		if c.Clone {
			clones = append(clones, c.Descriptor.Digest)
		} else {
			isOriginal[c.Descriptor.Digest] = true
		}
	}
	return len(clones) > 0 && !slices.ContainsFunc(clones, func(clone v1.Hash) bool { return !isOriginal[clone] })
}

func (m *mirrorBuilds) check(source manifest.Source) (verdicts, error) {
	v := verdicts{}
	for isolation, hosts := range m.hosts {
		var err error
		if v[isolation], err = manifest.Check(source, hosts, isolation); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// lostIn returns the findings for the hosts that run the mirror's image and cannot run the other one.
func (m *mirrorBuilds) lostIn(other manifest.Source) (verdicts, error) {
	after, err := m.check(other)
	if err != nil {
		return nil, err
	}
	lost := verdicts{}
	for isolation, findings := range after {
		for i, f := range findings {
			if f.Verdict.Fails() && !m.verdicts[isolation][i].Verdict.Fails() {
				lost[isolation] = append(lost[isolation], f)
			}
		}
	}
	return lost, nil
}

// keeping extends opts so that the result keeps the clones, labels and embedded layers that the mirror has.
// A write to the tag is refused if it loses any of them, even where no host depends on them.
func (m *mirrorBuilds) keeping(result manifest.Source, opts manifest.Options) (_ manifest.Options, changed bool, err error) {
	_, err = manifest.Replacement{Previous: m.image, Result: result, Options: opts}.Check()
	var refused *manifest.RefusedError
	if !errors.As(err, &refused) || refused.Keep == nil {
		return opts, false, err
	}
	keep := *refused.Keep
	var builds []platform.Build
	for _, host := range slices.Concat(opts.Hosts, keep.Hosts) {
		builds = append(builds, host.Build)
	}
	opts.Hosts, opts.Map = hostsOf(builds), keep.Map
	opts.Isolation = max(opts.Isolation, keep.Isolation) // a higher isolation starts every image that a lower one starts
	// keep.Force is left out, because an audit never makes an unsafe clone.
	fix := manifest.Fix{AllowUnmatched: keep.AllowUnmatched, CorrectLabels: keep.CorrectLabels, EmbedForeignLayers: keep.EmbedForeignLayers}
	return opts.With(fix), true, nil
}
