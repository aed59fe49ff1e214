expect() {
    actual=$(printf '%s' "$1" | target/release/words | paste -sd , -)
    [ "$actual" = "$2" ] || { echo "FAILED on '$1': expected '$2', got '$actual'"; exit 1; }
}

expect "" ""
expect "b a  B c b A" "3 b,2 a,1 c"
expect "pear fig apple" "1 apple,1 fig,1 pear"
expect "Élan élan ÉLAN" "3 élan"
expect "k j i h g f e d c b a" "1 a,1 b,1 c,1 d,1 e,1 f,1 g,1 h,1 i,1 j"
