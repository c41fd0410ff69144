"""Results outlast their head. Ray's own launcher runs against moto, and the volume is a real file system in a file."""

import json
import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import boto3
import pytest
import yaml
from moto import mock_aws
from ray.autoscaler._private import commands, providers

from san_search.cluster import disk, mounts
from san_search.cluster.ssh import ssh_arguments
from san_search.support.errors import SanSearchError
from san_search.support.patching import environment
from tests.helpers import ROOT

REGION = "us-west-2"
INSTANCE_TYPES = [
    {"InstanceType": name, "VCpuInfo": {"DefaultVCpus": 2}, "MemoryInfo": {"SizeInMiB": 8192}}
    for name in ("m6i.large", "m6i.xlarge", "g5.2xlarge")
]


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


class Account:
    """Each head has a disk of its own, which is mounted at `self.machine` while that head runs."""

    def __init__(self, folder, device):
        self.folder, self.device, self.ec2 = folder, device, boto3.client("ec2", REGION)
        self.file, self.machine, self.booted = folder / "cluster.yaml", folder / "machine", None
        self.home, self.crontab = self.machine / "home", self.machine / "cron/ec2-user"
        self.config = yaml.safe_load((ROOT / "cluster.yaml").read_text())
        self.config["file_mounts"] = {}
        self.head = self.config["available_node_types"]["head"]["node_config"]
        self.machine.mkdir()

    def heads(self, *states):
        return [each["InstanceId"] for each in disk._heads(self.ec2, "san-search", *states)]

    def volumes(self):
        return self.ec2.describe_volumes(Filters=[{"Name": "tag-key", "Values": [disk.TAG]}])["Volumes"]

    def up(self, zone="a"):
        self.config["provider"]["availability_zone"] = REGION + zone
        self.file.write_text(yaml.safe_dump(self.config))
        providers._clear_provider_cache()
        config = commands._bootstrap_config(yaml.safe_load(self.file.read_text()), no_config_cache=True)
        runner = SimpleNamespace(check_call=self._ssh, check_output=self._ssh)
        commands.get_or_create_head_node(config, str(self.file), False, False, True, None, _runner=runner)

    def down(self):
        commands.teardown_cluster(str(self.file), True, False, None, False)
        self._boot(None)

    def plug_in(self, volume):
        (attachment,) = disk._describe(self.ec2, volume)["Attachments"]
        assert attachment["InstanceId"] == self.booted
        link = self.folder / f"dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_vol{volume[4:]}"
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.exists():
            link.symlink_to(self.device)

    def _boot(self, head):
        if self.booted and head != self.booted:
            run("umount", "--recursive", self.machine)
        if head and head != self.booted:
            for name in ("home", "cron"):
                (self.folder / head / name).mkdir(parents=True, exist_ok=True)
            run("mount", "--bind", self.folder / head, self.machine)
            config = {"cluster_name": "san-search", "provider": {"region": REGION}}
            (self.home / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
        self.booted = head

    def _ssh(self, command, **_):
        """Of the commands that Ray sends to the head, only ours are carried out."""
        self._boot(*self.heads("running"))
        if ours := re.search(r"-m san_search\.cluster\.disk ([\w ]+)", command[-1]):
            with environment({"HOME": str(self.home)}):
                disk.main(ours[1].split())
        return b""


@pytest.fixture
def aws(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    # Listing images, instance types and policies takes moto long, and test_files.py covers them.
    monkeypatch.setenv("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
    monkeypatch.setattr("ray.autoscaler._private.aws.node_provider.list_ec2_instances", lambda *_: INSTANCE_TYPES)
    monkeypatch.setattr("ray.autoscaler._private.aws.config._configure_iam_role", lambda config: config)
    with mock_aws():
        yield boto3.client("ec2", REGION)


def start_head(ec2):
    tags = [{"Key": "ray-cluster-name", "Value": "san-search"}, {"Key": "ray-node-type", "Value": "head"}]
    options = {"ImageId": "ami-00000000000000000", "MinCount": 1, "MaxCount": 1}
    started = ec2.run_instances(**options, TagSpecifications=[{"ResourceType": "instance", "Tags": tags}])
    return started["Instances"][0]["InstanceId"]


@pytest.mark.cluster
@pytest.mark.isolated
@pytest.mark.skipif(not Path("/dev/loop-control").exists(), reason="needs loop devices")
@pytest.mark.ci
def test_results_outlast_ray_down_an_edit_another_zone_and_a_terminated_head(aws, tmp_path, monkeypatch, request):
    (programs := tmp_path / "bin").mkdir()
    for name, script in (("sudo", 'exec "$@"'), ("systemctl", "")):
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}:/usr/sbin")
    run("truncate", "--size=32M", tmp_path / "volume.img")
    device = run("losetup", "--find", "--show", tmp_path / "volume.img")
    request.addfinalizer(lambda: run("losetup", "--detach", device))
    account, await_device = Account(tmp_path, device), mounts.await_device
    monkeypatch.setattr(mounts, "VOLUME", account.machine / "volume")
    monkeypatch.setattr(mounts, "CRONTABS", account.crontab.parent)
    monkeypatch.setattr(mounts, "DEVICES", tmp_path / "dev")
    monkeypatch.setattr(mounts, "await_device", lambda *it: account.plug_in(it[0]) or await_device(*it))
    monkeypatch.setattr(commands, "exec_cluster", lambda *_, **__: None)
    store, written = account.home / "san-search-store", {}

    def write(path, mode=0o644):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(path))
        path.chmod(mode)
        written[path] = mode

    def check():
        assert {path: path.stat().st_mode & 0o777 for path in written if path.read_text() == str(path)} == written
        (volume,) = account.volumes()
        assert volume["Encrypted"] and disk.BLANK not in disk._tags(volume)
        return volume

    def known_as():
        return next(it for it in ssh_arguments(account.file) if it.startswith("HostKeyAlias=")).partition("=")[2]

    # The first head began without a volume, and has results on its own disk.
    starting = account.config["head_start_ray_commands"]
    account.config["head_start_ray_commands"] = [it for it in starting if "cluster.disk" not in it]
    account.up()
    write(store / "searches/first/search.json")
    write(store / "schedules/secrets.env", 0o600)
    write(account.crontab, 0o600)
    account.config["head_start_ray_commands"] = starting
    account.up()
    (first,) = account.heads("running")
    write(store / "mlflow.db")
    write(account.home / ".mlflow/credentials", 0o600)
    assert check()["Size"] == 100 and known_as() == first

    account.down()
    assert account.heads("stopped") == [first] and not (tmp_path / first / "cron/ec2-user").exists()
    account.up()
    check()
    assert account.heads("running") == [first] == [known_as()]

    account.head["InstanceType"] = "m6i.xlarge"
    account.up()
    assert account.heads("running") == [known_as()] != [first] and not check().get("SnapshotId")
    write(store / "searches/second/search.json")

    # With the edit undone, Ray starts the first head again, which must not show its older results.
    account.head["InstanceType"] = "m6i.large"
    account.up()
    check()
    assert account.heads("running") == [first]

    aws.terminate_instances(InstanceIds=[first])
    account.up(zone="b")
    assert check()["AvailabilityZone"] == f"{REGION}b" and check()["SnapshotId"]
    assert not aws.describe_snapshots(Filters=[{"Name": "tag-key", "Values": [disk.TAG]}])["Snapshots"]
    account.down()


def test_an_empty_volume_never_takes_the_place_of_results_on_a_stopped_heads_own_disk(aws):
    aws.stop_instances(InstanceIds=[earlier := start_head(aws)])
    start_head(aws)
    with pytest.raises(SanSearchError, match=f"the stopped head {earlier} may have results"):
        disk.attach_results(aws, "san-search", 1)
    assert not disk._find(aws, "san-search")


def test_a_volume_is_not_taken_from_a_machine_that_runs(aws):
    other = start_head(aws)
    aws.delete_tags(Resources=[other], Tags=[{"Key": "ray-node-type"}])
    volume = disk._create(aws, "san-search", f"{REGION}a", {}, Size=1)["VolumeId"]
    aws.attach_volume(VolumeId=volume, InstanceId=other, Device=disk.DEVICE)
    start_head(aws)
    with pytest.raises(SanSearchError, match=f"in use by {other}"):
        disk.attach_results(aws, "san-search", 1)


def test_the_docs_delete_by_the_tag_that_the_volume_has():
    assert f"Name=tag:{disk.TAG},Values=" in (ROOT / "docs/cluster.md").read_text()
