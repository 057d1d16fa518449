# A sample policy. Change it, and choose Backtest to see what that would have done.
rules:
  - name: Never drop tables
    when: effects.exists(e, e.verb == "drop")
    then: deny
    reason: Write a migration instead.
  - name: Refunds over 25 go to the sample team
    when: tool == "refund" && input.amount > 25
    then: ask
    teams: [sample-team]
  - name: Refunds over 500 need two people
    when: tool == "refund" && input.amount > 500
    then: ask
    approvals: 2
limits:
  calls_per_run: 100
