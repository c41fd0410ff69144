"""The EBS volume that holds an AWS cluster's results, and that each new head takes over from the last one.

The start commands of `cluster.yaml` run this module on the head. It finds the volume by a tag with the cluster's name.
"""

import json
import sys
from pathlib import Path
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from san_search.cluster import mounts
from san_search.support.errors import SanSearchError

#: The tag of the results' volume. Its value is the cluster's name.
TAG = "san-search-results"
#: Only a volume with this tag is ever formatted. It has the tag from its creation until just before its first use.
BLANK = "san-search-blank"
#: The device name under which the volume is attached. A machine with NVMe disks gives it another.
DEVICE = "/dev/sdp"
#: The waits last up to ten minutes for a machine or a volume, and six hours for a snapshot.
WAIT, LONG_WAIT = {"Delay": 3, "MaxAttempts": 200}, {"Delay": 15, "MaxAttempts": 1440}
#: A boto3 client of EC2, and its description of an instance or a volume.
Client = Any
Description = dict[str, Any]


def attach_results(ec2: Client, cluster: str, gigabytes: int) -> None:
    """Attach the cluster's volume to its running head, and mount it there. The first head creates it."""
    running, stopped = _heads(ec2, cluster, "pending", "running"), _heads(ec2, cluster, "stopping", "stopped")
    if len(running) != 1:
        raise SanSearchError(f"{len(running)} heads of {cluster} are running; run `ray down`, and then `ray up` again")
    earlier = " ".join(each["InstanceId"] for each in stopped)
    volume = _find(ec2, cluster)
    if not volume and stopped and not mounts.has_files(mounts.store()):
        raise SanSearchError(
            f"the stopped head {earlier} may have results on its own disk. Undo your edit to the head and run "
            "`ray up`, which moves them to a disk of their own, and then edit it again. Or terminate that head"
        )
    zone = running[0]["Placement"]["AvailabilityZone"]
    volume = volume or _create(ec2, cluster, zone, {BLANK: ""}, Size=gigabytes)
    name = _attach(ec2, cluster, volume, running[0]["InstanceId"], zone)
    device = mounts.await_device(name, DEVICE)
    if BLANK in _tags(_describe(ec2, name)):
        mounts.format_blank(device)
        ec2.delete_tags(Resources=[name], Tags=[{"Key": BLANK}])
    mounts.mount_results(device)
    print(f"The results are on the volume {name}.")
    if stopped:
        print(f"An earlier head is stopped, and its own disk is billed until you terminate it: {earlier}")


def _heads(ec2: Client, cluster: str, *states: str) -> list[Description]:
    wanted = {"tag:ray-cluster-name": [cluster], "tag:ray-node-type": ["head"], "instance-state-name": list(states)}
    found = ec2.describe_instances(Filters=[{"Name": name, "Values": values} for name, values in wanted.items()])
    return [instance for reservation in found["Reservations"] for instance in reservation["Instances"]]


def _find(ec2: Client, cluster: str) -> Description | None:
    """Return the cluster's volume. An interrupted move between zones leaves two, and the newer one is complete."""
    found = ec2.describe_volumes(Filters=[{"Name": f"tag:{TAG}", "Values": [cluster]}])["Volumes"]
    usable = [volume for volume in found if volume["State"] in ("creating", "available", "in-use")]
    return max(usable, key=lambda volume: volume["CreateTime"], default=None)


def _create(ec2: Client, cluster: str, zone: str, tags: dict[str, str], **content: Any) -> Description:
    tagged = _tag_specifications("volume", tags | {TAG: cluster, "Name": f"{cluster} results"})
    volume = ec2.create_volume(
        AvailabilityZone=zone, VolumeType="gp3", Encrypted=True, TagSpecifications=tagged, **content
    )
    _await_available(ec2, volume["VolumeId"])
    return volume


def _attach(ec2: Client, cluster: str, volume: Description, head: str, zone: str) -> str:
    """Take the volume from an earlier head if one has it, and return its id, which is new if it had to move."""
    name = volume["VolumeId"]
    holders = [each["InstanceId"] for each in volume.get("Attachments", ()) if each["State"] != "detached"]
    if head not in holders:
        for holder in holders:
            _release(ec2, name, holder)
        _await_available(ec2, name)
        if volume["AvailabilityZone"] != zone:
            name = _move(ec2, cluster, volume, zone)
        ec2.attach_volume(VolumeId=name, InstanceId=head, Device=DEVICE)
    return name


def _release(ec2: Client, volume: str, holder: str) -> None:
    """Detach the volume once its holder has stopped. Ray does not wait for a replaced head, which may still write."""
    state = ec2.describe_instances(InstanceIds=[holder])["Reservations"][0]["Instances"][0]["State"]["Name"]
    if state in ("pending", "running"):
        raise SanSearchError(f"the results' volume {volume} is in use by {holder}; stop that, and run `ray up` again")
    # A machine that is being terminated releases the volume by itself.
    if state in ("stopping", "stopped"):
        ec2.get_waiter("instance_stopped").wait(InstanceIds=[holder], WaiterConfig=WAIT)
        ec2.detach_volume(VolumeId=volume, InstanceId=holder, Device=DEVICE)


def _move(ec2: Client, cluster: str, volume: Description, zone: str) -> str:
    """Copy the volume to another zone through a snapshot, delete the old one, and return the copy's id."""
    print(f"Moving the results from {volume['AvailabilityZone']} to {zone}, which may take a long time.", flush=True)
    tagged = _tag_specifications("snapshot", {TAG: cluster})
    snapshot = ec2.create_snapshot(VolumeId=volume["VolumeId"], TagSpecifications=tagged)["SnapshotId"]
    ec2.get_waiter("snapshot_completed").wait(SnapshotIds=[snapshot], WaiterConfig=LONG_WAIT)
    copy = _create(ec2, cluster, zone, _tags(volume), SnapshotId=snapshot)
    ec2.delete_volume(VolumeId=volume["VolumeId"])
    ec2.delete_snapshot(SnapshotId=snapshot)
    return copy["VolumeId"]


def _await_available(ec2: Client, volume: str) -> None:
    """Wait for the volume. A filter also waits for one that EC2 does not list yet, whose id would be an error."""
    ec2.get_waiter("volume_available").wait(Filters=[{"Name": "volume-id", "Values": [volume]}], WaiterConfig=WAIT)


def _describe(ec2: Client, volume: str) -> Description:
    return ec2.describe_volumes(VolumeIds=[volume])["Volumes"][0]


def _tags(volume: Description) -> dict[str, str]:
    return {tag["Key"]: tag["Value"] for tag in volume.get("Tags", ()) if not tag["Key"].startswith("aws:")}


def _tag_specifications(kind: str, tags: dict[str, str]) -> list[dict[str, Any]]:
    return [{"ResourceType": kind, "Tags": [{"Key": key, "Value": value} for key, value in tags.items()]}]


def main(arguments: list[str]) -> None:
    try:
        match arguments:
            case ["store", gigabytes] if gigabytes.isdecimal():
                config = json.loads((Path.home() / "ray_bootstrap_config.yaml").read_text())
                ec2 = boto3.client("ec2", config["provider"]["region"])
                attach_results(ec2, config["cluster_name"], int(gigabytes))
            case ["crontab"]:
                mounts.mount_crontabs()
            case _:
                raise SanSearchError("give `store` and the size in whole gigabytes, or `crontab`")
    except (SanSearchError, OSError, BotoCoreError, ClientError) as error:
        sys.exit(f"error: cannot set up the disk of the results: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
