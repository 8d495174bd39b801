//go:build !unix

package script

import "os"

// peakOf has nothing to read: without rusage, the exit state holds only times.
func peakOf(*os.ProcessState) int64 { return 0 }
