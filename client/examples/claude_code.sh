#!/bin/sh
# Puts Claude Code behind Signoff in this folder, and gives it a task. Needs SIGNOFF_URL and SIGNOFF_TOKEN.
set -e
signoff-agent hook install
unset SIGNOFF_TOKEN  # The hook has saved it, and Claude's commands need not see it.
signoff-agent doctor
exec claude -p "$@"
