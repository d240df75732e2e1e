"""A volume provisioner. The real controller binds each claim to the volume made for it."""

from contextlib import ExitStack

from sandbox.api import Api, Object, Watch

PROVISIONER = "sandbox.test"
VOLUMES = "/api/v1/persistentvolumes"


def start(api: Api, stack: ExitStack) -> None:
    def provision(claim: Object) -> None:
        if not claim["spec"].get("volumeName") and "deletionTimestamp" not in claim["metadata"]:
            api.create(VOLUMES, _volume_for(claim))

    def reclaim(volume: Object) -> None:
        released = volume["status"].get("phase") == "Released" and "deletionTimestamp" not in volume["metadata"]
        if released and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete":
            api.delete(VOLUMES, volume)

    metadata = {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    api.create(
        "/apis/storage.k8s.io/v1/storageclasses",
        {"metadata": metadata, "provisioner": PROVISIONER, "allowVolumeExpansion": True},
    )
    stack.callback(Watch(api, "/api/v1/persistentvolumeclaims", provision).stop)
    stack.callback(Watch(api, VOLUMES, reclaim).stop)


def _volume_for(claim: Object) -> Object:
    spec, name = claim["spec"], f"pvc-{claim['metadata']['uid']}"
    return {
        "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": PROVISIONER}},
        "spec": {
            "accessModes": spec["accessModes"],
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")},
            "csi": {"driver": PROVISIONER, "volumeHandle": name},
            "persistentVolumeReclaimPolicy": "Delete",
            "storageClassName": spec.get("storageClassName", ""),
            "volumeMode": spec["volumeMode"],
        },
    }
