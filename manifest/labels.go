package manifest

import (
	"slices"

	"github.com/winmirror/winmirror/manifest/internal/rawjson"
	"github.com/winmirror/winmirror/platform"
)

// setLabels applies Options.FillOSVersion and Options.CorrectLabels.
func (r *rewriter) setLabels(source *childTree) error {
	labels := map[*entry]string{}
	for _, architecture := range source.architectures() {
		if r.opts.CorrectLabels {
			for _, c := range source.correctable(architecture, r.opts.Isolation) {
				if r.isForcedClone(c) {
					continue
				}
				labels[c.entry] = c.realLabel()
				r.plan.Corrected++
				r.warnAboutWrongConfig(c)
			}
		}
		if r.opts.FillOSVersion {
			for _, c := range source.fillable(architecture) {
				if labels[c.entry] == "" {
					labels[c.entry] = c.osVersion()
					r.plan.Filled++
				}
			}
		}
	}
	return r.relabel(labels)
}

// isForcedClone reports whether c is a clone that a rule asks for under Options.Force.
// If its label were corrected, that rule would only make the clone again.
func (r *rewriter) isForcedClone(c *child) bool {
	return r.opts.Force && c.isClone && slices.ContainsFunc(r.opts.Map, func(rule Rule) bool {
		return rule.To.Build != 0 && rule.To.Build == c.version.Build
	})
}

// relabel gives entries the os.version that labels has for them.
func (r *rewriter) relabel(labels map[*entry]string) (err error) {
	if len(labels) == 0 {
		return nil
	}
	r.root, err = r.root.mapLeaves(func(e *entry) (*entry, error) {
		if labels[e] == "" {
			return e, nil
		}
		return e.edited(rawjson.Set(rawjson.String(labels[e]), "platform", "os.version"))
	})
	return err
}

func (r *rewriter) warnAboutWrongConfig(c *child) {
	if inConfig := versionOf(c.config.platform.OSVersion).Build; inConfig != 0 && inConfig != c.real.Build {
		r.warn(CauseSideEffect, "the config of a %s image still says %s, because only its entry is corrected; "+
			"some containerd 2 releases match the config too", c.real.Build, inConfig)
	}
}

// severalUnlabelled returns the entries of an architecture that have no
// os.version, if there are several. A single one is assumed to be deliberate.
func (tree *childTree) severalUnlabelled(architecture string) []*child {
	unlabelled := tree.where(architecture, func(c *child) bool { return !c.isClone && c.unlabelled() })
	if len(unlabelled) < 2 {
		return nil
	}
	return unlabelled
}

// fillable returns the entries of an architecture that Options.FillOSVersion would label.
func (tree *childTree) fillable(architecture string) []*child {
	return slices.DeleteFunc(tree.severalUnlabelled(architecture), func(c *child) bool { return c.osVersion() == "" })
}

// correctable returns the entries of an architecture that Options.CorrectLabels would label.
func (tree *childTree) correctable(architecture string, isolation platform.Isolation) []*child {
	wrong := tree.where(architecture, func(c *child) bool { return c.mislabelled(isolation) })
	missing := slices.DeleteFunc(tree.severalUnlabelled(architecture), func(c *child) bool { return c.real.Build == 0 })
	return append(wrong, missing...)
}

// unlabelled reports whether c is a Windows entry without an os.version.
func (c *child) unlabelled() bool {
	return c.isWindows() && c.listed != nil && c.listed.OSVersion == ""
}

// mislabelled reports whether c's real build is known, and its entry has an
// os.version that is malformed or names a build on which c cannot start.
func (c *child) mislabelled(isolation platform.Isolation) bool {
	if c.listed == nil || c.listed.OSVersion == "" || c.real.Build == 0 {
		return false
	}
	return c.version.Build == 0 || isolation.Starts(c.version.Build, c.real.Build) == platform.WontStart
}

// realLabel returns c's real version as an os.version.
func (c *child) realLabel() string {
	version := c.real
	if version != c.stated {
		version.HasRevision = true // The history may name no revision, and Docker needs one to see an exact match.
	}
	return version.String()
}
