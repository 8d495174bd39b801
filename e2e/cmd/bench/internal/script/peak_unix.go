//go:build unix

package script

import (
	"os"
	"runtime"
	"syscall"
)

func peakOf(state *os.ProcessState) int64 {
	usage, ok := state.SysUsage().(*syscall.Rusage)
	if !ok {
		return 0
	}
	peak := int64(usage.Maxrss) //nolint:unconvert // 32 bits on some systems
	if runtime.GOOS == "darwin" {
		return peak // the others count in KiB
	}
	return peak << 10
}
