# Runs a configure script, but holds it at the check that first needs another part's headers.
#
#   bash -c '. hold.bash' CONFIGURE PART_FOLDER PATTERN ARGUMENT...
#
# configure announces each check with printf. It goes on when ompibuild writes "go" to
# PART_FOLDER/release, and ends on any other word.
ompibuild_part=$1 ompibuild_pattern=$2
shift 2

printf() {
    if [[ $* == $ompibuild_pattern ]]; then
        unset -f printf
        : >"$ompibuild_part/held"
        until [[ -e $ompibuild_part/release ]]; do sleep 0.05; done
        [[ $(<"$ompibuild_part/release") == go ]] || exit 1
    fi
    builtin printf "$@"
}

. "$0"
