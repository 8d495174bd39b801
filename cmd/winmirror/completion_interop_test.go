//go:build interop

package main

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// typeWithTab has an interactive shell complete each line, as at a keyboard,
// and then echo it. Ctrl-A and Ctrl-E go to the start and the end of the line.
const typeWithTab = `
zmodload zsh/zpty
zpty shell "$1"
zpty -w shell "set -o emacs; source ./script"
while IFS= read -r line; do
  zpty -w shell "$line"$'\t\C-a'"echo "$'\C-e'" >> completed"
done < lines.txt
zpty -w shell "echo DO''NE"
zpty -r -m shell seen '*DONE*'
zpty -d shell
cat completed`

// Each driver prints the lines of lines.txt as one press of Tab leaves them, or just their last words.
var drivers = map[string][]string{
	"bash": {"zsh", "-f", "-c", typeWithTab, "-", "bash --norc -i"},
	"zsh":  {"zsh", "-f", "-c", typeWithTab, "-", "zsh -f -i"},
	"fish": {"fish", "--no-config", "-c", `
		source script
		while read line
			set found (complete -C $line | string split -f 1 \t)
			test (count $found) = 1; and echo $found; or echo $line
		end < lines.txt`},
	"powershell": {"pwsh", "-NoProfile", "-NonInteractive", "-Command", `
		Get-Content script | Out-String | Invoke-Expression
		Get-Content lines.txt | ForEach-Object {
			$found = (TabExpansion2 $_ $_.Length).CompletionMatches
			if ($found.Count -eq 1) { $found[0].CompletionText -replace '^\.[\\/]' } else { $_ }
		}
		$Error`},
}

func TestInteropTabCompletesInEveryShell(t *testing.T) {
	cases := []struct{ typed, want string }{
		{"winmirror sy", "sync"},
		{"winmirror --ver", "--version"},
		{"winmirror copy --forei", "--foreign-layers"},
		{"winmirror copy oci:a:1 oci:b --dry", "--dry-run"},
		{"winmirror --quiet sync --ima", "--images"},
		{"winmirror check --dry", "--dry"}, // check has no such flag
		{"winmirror check --isolation hy", "hyperv"},
		{"winmirror check --isolation=hy", "--isolation=hyperv"},
		{"winmirror check a --for win11-25", "win11-25h2"},
		{"winmirror audit --format sa", "sarif"},
		{"winmirror check --format j", "json"}, // and not junit
		{"winmirror completion po", "powershell"},
		{"winmirror check --nodes clu", "cluster.json"},
	}
	for shell := range strings.FieldsSeq(shells) {
		t.Run(shell, func(t *testing.T) {
			driver := drivers[shell]
			if _, err := exec.LookPath(strings.Replace(shell, "powershell", "pwsh", 1)); err != nil {
				t.Fatal(err)
			}
			var lines strings.Builder
			for _, c := range cases {
				lines.WriteString(c.typed + "\n")
			}
			inTempDir(t, map[string]string{"script": winmirror("completion " + shell).stdout, "lines.txt": lines.String(), "cluster.json": ""})

			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			command := exec.CommandContext(ctx, driver[0], driver[1:]...)
			home := t.TempDir()
			command.Env = append(os.Environ(), "HOME="+home, "ZDOTDIR="+home, "TERM=xterm",
				"POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1")
			command.WaitDelay = time.Second
			out, err := command.CombinedOutput()
			got := strings.Split(strings.TrimSpace(string(out)), "\n")
			if err != nil || len(got) != len(cases) {
				t.Fatalf("%v\n%s", err, out)
			}
			for i, c := range cases {
				if !strings.HasSuffix(" "+strings.TrimSpace(got[i]), " "+c.want) {
					t.Errorf("%q became %q, want it to end in %q", c.typed, got[i], c.want)
				}
			}
		})
	}
}
