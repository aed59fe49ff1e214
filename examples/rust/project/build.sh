# Builds, and notes in $BUILD_LOG which crates cargo had to compile.
output=$(cargo build --release --offline --target-dir target --color never 2>&1)
status=$?
printf '%s\n' "$output"

compiled=$(printf '%s\n' "$output" | awk '$1 == "Compiling" { print $2 }' | paste -sd ' ' -)
binary=failed
[ $status -ne 0 ] || binary=$(cksum <target/release/words | cut -d ' ' -f 1)
printf 'build\t%s\t%s\t%s\t%s\n' "$(pwd -P)" "${compiled:-nothing}" "$binary" "$(git log -1 --format=%s)" \
    >>"${BUILD_LOG:-/dev/null}"
exit $status
