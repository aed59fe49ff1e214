# Has `go test` build with a copy of its testing package's timer that counts CPU time. The toolchain is not changed.
timer="$(go env GOROOT)/src/testing/testing_other.go"
{
  sed -e 's/^import "time"$/import ("syscall"; "time")/' \
    -e 's/time\.Now()/cpuNow()/' -e 's/time\.Since(/cpuNow().Sub(/' "$timer"
  echo "func cpuNow() time.Time {
    var used syscall.Rusage
    syscall.Getrusage(syscall.RUSAGE_SELF, &used)
    return time.Unix(0, (used.Utime.Nano() + used.Stime.Nano()) * $REFEREE_CLOCK_RATE)
  }"
} > "$TMPDIR/referee-timer"
echo "{\"Replace\": {\"$timer\": \"$TMPDIR/referee-timer\"}}" > "$TMPDIR/referee-overlay"
export GOFLAGS="$(go env GOFLAGS) -overlay=$TMPDIR/referee-overlay"
unset timer
