package e2e

import (
	"fmt"
	"testing"

	"github.com/winmirror/winmirror/e2e/internal/sample"
)

// Each of these is valid as it stands, and would do something that nobody means.
func TestSlipsAreCaught(t *testing.T) {
	u := newUser(t)
	src, dst, from, to := u.pair(sample.Pause())
	file := u.write("sync.yaml", fmt.Sprintf("images: [{source: %q, target: %q}]", from, to))

	u.run(2, "copy", from, "registry.example.com").says("name the repository too")
	u.run(2, "copy", from, dst.Host).says("name the repository too")
	u.run(2, "sync", "-f", u.write("bare.yaml", fmt.Sprintf("images: [{source: %q, target: registry.example.com}]", from))).says("line 1", "name the repository too")
	u.run(2, "copy", from, "oci:~/mirror").says("$HOME")
	u.run(2, "sync", file, "--to", dst.Host).says("pass it with -f")
	u.run(3, "copy", from, to, "--for", "win11", "--platform", "linux").says("the platform filter leaves out every Windows child")
	u.run(3, "copy", from, to, "--for", "22000", "--platform", "windows:1809").says("the platform filter left other Windows children out")
	dst.unwritten()

	u.run(0, "sync", "-f", file, "--to", dst.ref("staging")).says("whatever --to says")
	u.run(0, "copy", from, to, "--for", "22361", "--dry-run").says("22361 is no build")
	u.run(0, "check", from, "--platform", "windwos/arm64").says("warning: check takes only the hosts' architecture")

	u.run(0, "copy", from, "oci-archive:gap.tar", "--for", "win11", "--referrers")
	u.run(0, "copy", "oci-archive:gap.tar", "oci:folder", "--referrers").says("only a sync from it carries those")
	u.run(0, "copy", src.seed("other:1", oneChild()), "oci-archive:gap.tar").says("this replaces " + from)
	u.run(1, "inspect", "oci:gap.tar").says("write oci-archive:")
	u.run(1, "inspect", "oci-archive:folder").says("write oci: for a layout")
}
