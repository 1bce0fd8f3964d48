# Helpers for tests in which nodes fail to deliver. After `load cluster`.

# edit_record SED_SCRIPT: changes the record of the job in RESULTS, and leaves it sound.
edit_record() {
    as_user sed "$1" "$RESULTS/job" | with_checksum | as_user tee "$RESULTS/.job.edited" >/dev/null
    as_user mv "$RESULTS/.job.edited" "$RESULTS/job"
}

# For a job that has only just ended, a sweep or a report would wait some seconds for its missing nodes.
let_time_pass() {
    edit_record "s/^ended=[1-9].*/ended=$((EPOCHSECONDS - 600))/"
}
