# Coding. As strict, but the agent may change ordinary files inside its working folder.
#
# Use it where that folder is under version control: replacing a file counts as reversible here,
# although what was never committed can't be brought back.
#
# These still go to a person:
# - files that configure hooks, git, CI, the shell or an agent, and files that may hold secrets;
# - anything outside the working folder, and everything if that is unknown, / or a home folder;
# - deleting, and running code, tests included: the agent may just have written that code;
# - ln, chmod, chown, archives, and cp or mv with options or wildcards. They can make a file
#   executable, or make a link through which a later write leaves the folder;
# - sed with a backup, whose name is not checked.
#
# A link that is already there is noticed only for Write and Edit, if the agent's machine reports it.
reads: allow
unlisted_tools: ask
rules:
  - name: Edit files in the working folder
    when: >-
      tool in ["Write", "Edit", "NotebookEdit"] && !touches_secrets
      && effects.all(e, e.verb == "write" && e.inside && !e.configures)
    then: allow

  - name: Write files in the working folder from the shell
    # A redirect is a part of its own, whose command is "> PATH" or ">> PATH".
    when: >-
      tool == "Bash" && !touches_secrets
      && (subcommand in ["mkdir", "touch", "tee"]
          || (subcommand in ["cp", "mv"] && !input.command.matches(" ['\"]?-|[*?\\[]"))
          || (subcommand == "sed" && !input.command.matches(" ['\"]?(-[a-zA-Z]*[iI][^ ]|--in-place=|-[a-zA-Z]*[iI] '?[.])"))
          || input.command.startsWith(">"))
      && effects.all(e, e.verb in ["read", "write"] && e.inside && !e.configures)
    then: allow
