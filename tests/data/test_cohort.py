import json
import shutil

import pytest
import SimpleITK as sitk
from support import assert_same, small_scan, write_cohort, write_dicom

from prostseg_utils.data.cohort import read_cohort
from prostseg_utils.data.io import to_itk, write_volume
from prostseg_utils.errors import InputError

SCANS = {name: small_scan(seed) for seed, name in enumerate(["Café 1.b", "p_02"])}
ADC = small_scan(9)[0]


def plain(folder, name, image, label):
    write_cohort(folder, {name: (image, label)})
    (folder / "images" / f"{name}.mha").rename(folder / "images" / f"{name}.MHA")


def promise12(folder, name, image, label):
    write_volume(image, folder / f"{name}.mhd")
    write_volume(label, folder / f"{name}_segmentation.mhd")


def decathlon(folder, name, image, label):
    write_volume(label, folder / "labelsTr" / f"{name}.nii.gz")
    write_volume(ADC, folder / "imagesTs" / "unlabelled.nii.gz")
    (folder / "imagesTr").mkdir(exist_ok=True)
    sitk.WriteImage(sitk.JoinSeries([to_itk(image), to_itk(ADC)]), folder / "imagesTr" / f"{name}.nii.gz")
    names = {"modality": {"0": "T2", "1": "ADC"}, "labels": {"0": "background", "1": "PZ", "2": "TZ"}}
    (folder / "dataset.json").write_text(json.dumps(names))


def nnunet(folder, name, image, label):
    write_volume(label, folder / "labelsTr" / f"{name}.nii.gz")
    for channel, volume in enumerate([ADC, image]):
        write_volume(volume, folder / "imagesTr" / f"{name}_{channel:04d}.nii.gz")
    names = {"channel_names": {"0": "ADC", "1": "T2"}, "labels": {"background": 0, "prostate": 1}}
    (folder / "dataset.json").write_text(json.dumps(names))


def thesis(folder, name, image, label):
    write_dicom(folder / name / "MR" / "T2", image, PatientID=f"ID-{image.voxels.sum()}")
    sitk.WriteImage(sitk.DICOMOrient(to_itk(label), "RAS"), folder / name / "Prostate.nrrd")
    write_volume(label.above(1), folder / name / "tumor_seg.nrrd")


def by_patient(folder, name, image, label):
    for file, volume in {"t2.nii.gz": image, "adc.nii.gz": ADC, "Segmentation.seg.nrrd": label}.items():
        write_volume(volume, folder / name / file)


@pytest.mark.parametrize("layout", [plain, promise12, decathlon, nnunet, thesis, by_patient])
def test_every_layout_gives_the_same_cohort_and_is_left_alone(tmp_path, layout):
    for name, scan in SCANS.items():
        layout(tmp_path, name, *scan)
    for path in list(tmp_path.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\x16\7 left by macOS")
        path.with_name("notes.txt").write_text("not a scan")
    for path in tmp_path.rglob("*"):
        path.chmod(0o555)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    cohort = read_cohort(tmp_path)
    assert (list(cohort.scans), cohort.groups) == (list(SCANS), [])
    for name, scan in SCANS.items():
        for read, written in zip(cohort.scans[name], scan, strict=True):
            assert_same(read, written)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


@pytest.mark.parametrize(
    ("encoding", "delimiter", "newline"),
    [("utf-8", ",", "\n"), ("utf-8-sig", ", ", "\r\n"), ("cp1252", ";", "\r\n"), ("utf-16", "\t", "\r")],
)
def test_a_list_as_spreadsheets_save_it(tmp_path, encoding, delimiter, newline):
    write_cohort(tmp_path, SCANS)
    rows = [
        ["Label", "IMAGE ", "Patient ID", "site", "split", "age", ""],
        ["labels\\Café 1.b.mha", '"images\\Café 1.b.mha"', "007", "Århus", "Train", "61", ""],
        [""] * 7,
        ["labels/p_02.mha", "images/p_02.mha", "007", "NA", "training", "", ""],
    ]
    (tmp_path / "list.CSV").write_text("\n".join(map(delimiter.join, rows)), encoding=encoding, newline=newline)
    cohort = read_cohort(tmp_path / "list.CSV")
    assert cohort.notes[0].endswith("not used: age.")
    assert cohort.sites == {"Café 1.b": "Århus", "p_02": "NA"}
    assert (cohort.roles, cohort.groups) == (dict.fromkeys(SCANS, "train"), [list(SCANS)])
    assert_same(cohort.scans["Café 1.b"][0], SCANS["Café 1.b"][0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scan,mask\na,b", "no header row with the columns image, label"),
        ("image,label\nimages/a.mha,", "line 2: it needs both"),
        ("image,label\nimages/a.mha,labels/gone.mha", "gone.mha is not a file"),
        ("image,label\nimages/a,1.mha,labels/a.mha", "line 2: 'labels/a.mha' is in a column with no name"),
        ("image,label,split\nimages/a.mha,labels/a.mha,tset", "line 2: split is 'tset'"),
        ("case,image,label\n../x,images/a.mha,labels/a.mha", "cannot be a file's name"),
        (
            "image,label,patient,split\nimages/a.mha,labels/a.mha,7,train\nimages/b.mha,labels/b.mha,7,test",
            r"a \(train\) and b \(test\) are from one patient",
        ),
    ],
)
def test_a_wrong_list_is_refused(tmp_path, text, message):
    write_cohort(tmp_path, {"a": small_scan(0), "b": small_scan(1)})
    (tmp_path / "cohort.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_cohort(tmp_path)


def test_every_problem_is_named_at_once(tmp_path):
    image, label = small_scan()
    write_cohort(
        tmp_path, {"a": (image, label), "b": (image, label), "c": (image, label.above(1)), "d": (label, image)}
    )
    (tmp_path / "labels" / "a.mha").unlink()
    shutil.copy(tmp_path / "images" / "b.mha", tmp_path / "images" / "b.nrrd")
    with pytest.raises(InputError, match=r"(?s)a\.mha has no label.*both hold 'b'.*c\.mha is empty.*swapped"):
        read_cohort(tmp_path)


def test_one_patients_studies_stay_together_and_no_case_is_named_after_a_patient(tmp_path):
    for seed, (name, patient) in enumerate(
        {"a": "MRN1", "b": "MRN1", "QUILLFEATHER_B": "MRN2", "x MRN3": "MRN3"}.items()
    ):
        image, label = small_scan(seed)
        write_dicom(tmp_path / name, image, PatientID=patient)
        write_volume(label, tmp_path / name / "label.nrrd")
    cohort = read_cohort(tmp_path)
    assert cohort.groups == [["a", "b"]]
    assert sorted(name[:5] for name in cohort.scans) == ["a", "b", "case-", "case-"]
    assert not any(word in " ".join(cohort.notes) for word in ("MRN", "QUILL"))


def test_dicom_ids_link_the_cases_that_a_list_leaves_open(tmp_path):
    for seed, name in enumerate("ab"):
        write_dicom(tmp_path / name, small_scan(seed)[0])
    write_cohort(tmp_path, {"c": small_scan(2)})
    (tmp_path / "list.csv").write_text(
        "image,label,patient\na,labels/c.mha,\nb,labels/c.mha,\nimages/c.mha,labels/c.mha,9"
    )
    assert read_cohort(tmp_path / "list.csv").groups == [["a", "b"]]


def test_a_folder_that_gives_no_case_is_named(tmp_path):
    by_patient(tmp_path, "p1", *small_scan())
    (tmp_path / "p2").mkdir()
    assert read_cohort(tmp_path).notes == ["Not taken as cases: p2."]
