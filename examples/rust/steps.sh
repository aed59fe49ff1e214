require() {
    need cargo "Install Rust, 1.70 or later."
    need cc "Rust links with it. Install a C compiler."
}

prepare() {
    export BUILD_LOG=$PWD/builds.log
}

# One row for each build, with the runs that its binary made before the checkout was built again.
finish() {
    [[ -f $BUILD_LOG ]] || return 0
    printf '\nThe builds of this series, from %s\n' "$BUILD_LOG"
    awk -F '\t' '
        function short(path,  parts, n) { n = split(path, parts, "/"); return parts[n - 1] "/" parts[n] }
        $1 == "build" { latest[$2] = ++builds; row[builds] = sprintf(form, short($2), $3, $4); commit[builds] = $5 }
        $1 == "run" { runs[latest[$2]]++ }
        BEGIN { form = "%-18s %-16s %-11s"; printf form " %4s  %s\n", "checkout", "compiled", "binary", "runs", "commit" }
        END { for (n = 1; n <= builds; n++) printf "%s %4d  %s\n", row[n], runs[n], commit[n] }
    ' "$BUILD_LOG"
}
