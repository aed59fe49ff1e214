require() {
    local hint="Install the .NET SDK, 8 or later (conda-forge's is dotnet-sdk)."
    need dotnet "$hint"
    [[ -n $(dotnet --list-sdks) ]] || fail "This dotnet has a runtime but no SDK. $hint"
}
