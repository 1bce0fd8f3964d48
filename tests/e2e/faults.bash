# Helpers for tests in which nodes fail to deliver. After `load cluster`.

# For a job that has only just ended, a sweep or a report would wait some seconds for its missing nodes.
let_time_pass() {
    as_user sed -i "s/^ended=[1-9].*/ended=$((EPOCHSECONDS - 600))/" "$RESULTS/job"
}
