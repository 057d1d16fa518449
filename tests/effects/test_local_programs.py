"""Programs for files, text, archives, the system and git. The commands are analysed, never run."""

import pytest

import effects

# "asks" is a read that may show secrets.
COMMANDS = {
    "read": r"""
        ls -la src && tree -L 2 -I node_modules && du -sh * && stat -c %s a && file a
        grep -rn foo . --include='*.py' --exclude-dir=.git
        grep -rn --include='*.{ts,tsx}' foo src
        grep -e .env -e id_rsa README.md
        grep -rl x . | head | xargs wc -l
        grep -rl x . | xargs grep -n y
        git ls-files | xargs grep x
        git ls-files '*.py' | grep -v test | sort | xargs cat
        git diff --name-only main | xargs grep -n TODO
        rg -n --type py -g '!*.env' 'a|b' src
        rg --files | head -20
        fd -e py -x wc -l
        fd test src | xargs grep x
        sort -k2,2n -t, a | uniq -c | cut -d' ' -f1 | tr a b | column -t
        sed -n '10,20p;/start/,/end/{s/w x/e/gp}' a
        sed -e 's|[|/]|w|' -e '$!N;1~2d' a
        sed ':a;N;$!ba;s/\n/ /g' a
        sed '1i write this; w it' a
        sed -n "$(wc -l < a)p" a
        awk -F: '$3 > 100 && /a|b/ { print $1, ($2 > 1) / 2 } END { print "a > b | system" }' a
        awk '{ n += $1 } END { if (n > 1) printf "%d\n", n / NR > "/dev/stderr" }' x=1 a
        awk '/[^/]*$/ { getline; print }' a
        jq -r --arg a env '.env | select(.name == "env") | {env: .x}' a.json
        yq '.env' a.yml
        diff -u a b; cmp a b; comm -12 a b; sha256sum a; xxd -l 16 a; od -c a; strings a; nm -D a
        tar tzf a.tgz; tar -tvf a.tar; unzip -l a.zip; zcat a.gz; gzip -dc a.gz; 7z l a.7z
        ps aux --sort -rss; ps -ef; ps axo pid,user; ps -u alice
        pgrep -f node; lsof -i :80; ss -tlnp; kill -0 12
        date +%F; date -d yesterday; hostname -f; uname -a; df -h; free -m
        mount; sysctl -a; dmesg -T; crontab -l
        ip a; ip -br addr show eth0; ifconfig eth0; tmux ls; screen -ls; man ls; alias; ulimit -n; fdisk -l
        dd if=a bs=1 count=4; patch --dry-run -p1 -i a.diff; less +G a; sw_vers; defaults read com.apple.dock
        git -C lib --no-pager -c color.ui=never log --oneline -5 --format='%h %s' -- .env
        git diff $(git merge-base HEAD main)..HEAD --stat
        git log origin/$(git branch --show-current)..HEAD
        git show HEAD~1:src/a.py; git blame -L 1,5 a; git grep -n foo -- '*.py'
        git status -sb
        git branch -avv; git branch --list 'a*'; git branch --contains abc
        git tag -l 'v*'; git tag --points-at HEAD
        git stash list; git stash show -p; git remote -v; git remote show origin
        git worktree list; git reflog -5
        git config user.name; git config --get-regexp alias x; git clean -nd; git apply --check a.diff
    """,
    "asks": r"""
        grep -r key ~
        grep -r --include=.env x .
        grep -r --include='*.{js,pem}' x .
        grep -f .env a
        rg -g '*.pem' x
        fd -H '\.env' -x cat
        diff -r ~ /tmp/empty
        sed 'r .env' a
        awk 'BEGIN { print ENVIRON["A"] }'
        awk 'BEGIN { while ((getline line < ".env") > 0) print line }'
        jq -n env
        jq -n '"\($ENV.A)"'
        jq -n --rawfile a .env '$a'
        yq -n 'strenv(A)'
        yq .env
        ps auxe
        ps eww 12
        getent shadow
        tar cf - ~/.ssh
        tar xOf a.tar .env
        unzip -p a.zip .env
        dd if=.env
        git show HEAD:.env
        git diff $(dirname ~/.ssh/a) /tmp/empty
        git diff $(git rev-parse ~/.netrc) /dev/null
        git cat-file -p main:config/id_rsa
        git log -p -- '*.pem'
        git log -L1,5:.env
        git diff --no-index /dev/null ~/.netrc
        git grep x -- ':(glob)**/.env'
        git ls-files -o .env | xargs cat
        git config -f ~/.aws/credentials -l
    """,
    "write": r"""
        sort -o b a
        uniq a b
        xxd a b
        tree -o out
        iconv -f a -t b -o out in
        tee a
        sed -i s/a/b/ a
        sed -ni.bak p a
        sed -n 's/a/b/w out' a
        sed -n '/[/]/{p;W out' a
        awk '{ print $1 > "out" }' a
        awk '{ printf("%s", $1) >> $2 }' a
        gawk -i inplace 1 a
        yq -i '.a = 1' a.yml
        rename 's/a/b/' a.txt
        tar czf a.tgz src
        tar -xf a.tar -C out
        unzip a.zip -l
        gzip a
        xz -t -d a.xz
        dd if=a of=b
        date 010112002030
        date -s tomorrow
        hostname other
        sysctl a.b=1
        ip link s eth0 down
        ifconfig eth0 down
        mount -a
        kill -9 12
        kill -9 12
        pkill -f node
        crontab jobs
        git log --output=out
        git branch -v new
        git tag v1
        git stash
        git config user.name --get
        git checkout -b fix/a.b origin/main
        git checkout release/1.2
        git restore --staged a
        git rm --cached a
        git fetch && git pull --rebase && git clone https://example.com/a.git
        git symbolic-ref HEAD refs/heads/a
    """,
    "opaque": r"""
        sort --compress-prog=sh a
        rg --pre sh x
        tree -Lo 1 out
        fd -x sh
        sed 's/a/b/e' a
        sed '1e date' a
        sed -f script a
        sed "s/$A/b/" a
        sed 'w out' -e p
        awk 'BEGIN { system("date") }'
        awk '{ print | "sh" }'
        awk 'BEGIN { "date" | getline a }'
        awk '{ if (1) /"/; system("date") } #"'
        awk 'BEGIN { ARGV[1] = "other" } 1' a
        tar tf a.tar --checkpoint-action=exec=sh
        tar tIf sh a.tar
        tar tf host:a.tar
        less '+!date' a
        man -P sh ls
        nm @options
        xmllint https://example.com/a.xml
        rename -n 'unlink' a
        tmux ls -F '#(date)'
        alias ls=rm
        git -c core.pager=sh log
        git -c alias.a=status a
        git --exec-path=. status
        git diff --ext-diff
        git log --outp=out
        git grep -Osh x
        git ls-remote --upload-pack=sh origin
        git stash -q list
        git log $A
    """,
    "external_message": """
        git push
        git push -u origin HEAD:main
        git ls-remote https://example.com/a.git
        finger a@example.com
    """,
    "destructive": """
        shred a
        truncate -s 0 a
        fd -e pyc -X rm
        dd if=a of=/dev/sda
        mkfs.ext4 /dev/sdb1
        tar cf a.tar --remove-files src
        crontab -r
        git checkout .
        git checkout main -- a
        git checkout src/a.py
        git checkout -f main
        git restore a
        git reset --hard
        git clean -fdx
        git branch -D a
        git stash drop
        git reflog expire --all
        git push origin +main
        git push origin :old
        git push --mirror
    """,
}


def analyse(command):
    return effects.analyse("Bash", {"command": command}, "/srv/app")


@pytest.mark.parametrize(
    ("expected", "command"),
    [(kind, line.strip()) for kind, lines in COMMANDS.items() for line in lines.strip().splitlines()],
)
def test_class(expected, command):
    found = analyse(command)
    asks = found.risk == "read" and (found.touches_secrets or found.doubtful)
    assert ("asks" if asks else found.risk) == expected, (found.summary, found.warnings)


@pytest.mark.parametrize(
    ("command", "summary"),
    [
        (
            "cd /srv/app && rm -rf ../data && git push --force",
            "Deletes /srv/data and everything in it. Overwrites the remote branch's history."
            " Can't be undone.",
        ),
        ("git push origin a:b :c", "Deletes c on origin. Pushes b to origin. Can't be undone."),
        ("git -C lib checkout -- a", "Discards uncommitted changes in /srv/app/lib/a. Can't be undone."),
        ("sed -i '' s/a/b/ a", "Edits /srv/app/a in place."),
        ("tar xzf a.tgz -C /opt", "Unpacks /srv/app/a.tgz into /opt."),
        ("unzip -q a.zip -d out", "Unpacks /srv/app/a.zip into /srv/app/out."),
        ("mv -t out a", "Moves /srv/app/a into /srv/app/out."),
    ],
)
def test_summary(command, summary):
    assert analyse(command).summary == summary
