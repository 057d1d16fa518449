import pytest

from effects import analyse

COMMANDS = {
    "read": """
        getsebool -a; semanage port -l; nmcli -t -f NAME connection show --active; nmcli dev wifi list
        iw dev wlan0 link; iw dev wlan0 station dump; firewall-cmd --list-all; mdadm --detail /dev/md0
        jar tf a.jar; jar -tvf a.jar; javap -c -cp . Main; keytool -list -keystore a; pkg-config --libs zlib
        svn log -l 5; svn diff -r 1:2 a; hg log -l 3; hg status; git refs verify; git crypt status
        pdfimages -list a.pdf; qpdf --check a.pdf; magick identify a.png; sips -g pixelWidth a.png
        ls | ts '%H:%M'; ls | ifne wc -l; gwc -l a; llvm-nm a.o; update-alternatives --list editor
        systemctl log-level; kubectl krew list; helm dependencies list; gh ext list; pstree --show-pids
    """,
    "write": """
        setsebool -P a on; semanage port -a -t x 80; nmcli radio wifi off; nmcli con up a; jar -xf a.jar
        svn update; hg commit -m a; sips -g a -Z 9 a.png; systemctl log-level debug; iptables-save -f a
        firewall-cmd --list-all --reload; faillock --reset; attr -s a -V b f; pdfimages a.pdf out
    """,
    "opaque": """
        iw dev wlan0 del; iw dev wlan0 set type ibss; nmcli -s con show a; nmcli networking off
        javap -cp -J-javaagent:a.jar Main; jar -tf a.jar @more; keytool -list -delete; svn diff --diff-cmd a
        hg status -r --config=hooks.pre-status=a; hg branch a; xprop -root -- -remove A; git lfs logs clear
        magick a.png b.png; blockdev --setro a; yarn list; yarn outdated; kill -0 -9 12; git difftool
    """,
    "external_message": "svn commit -m a; hg push; npm owner add a b; gh project item-add 1",
    "destructive": "svn revert a; hg purge; cryptsetup luksFormat a; ls | pee 'rm a' cat; ifne rm a; grm a",
}


@pytest.mark.parametrize(
    ("risk", "command"),
    [
        (risk, command.strip())
        for risk, text in COMMANDS.items()
        for command in text.strip().replace("\n", ";").split(";")
    ],
)
def test_class(risk, command):
    found = analyse("Bash", {"command": command}, "/srv/app")
    assert (found.risk, found.doubtful) == (risk, False), found.summary
