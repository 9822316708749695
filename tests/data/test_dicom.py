import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from support import assert_same, from_itk, small_scan, write_dicom

from prostseg_utils.data.dicom import listing
from prostseg_utils.data.dicom.identity import reveals
from prostseg_utils.data.dicom.seg import write_seg
from prostseg_utils.data.io import to_itk
from prostseg_utils.data.labels import read_mask
from prostseg_utils.data.scans import read_scan
from prostseg_utils.errors import InputError

IMAGE, LABEL = small_scan()
OTHER = small_scan(1)[0]


def zipped(folder, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(folder.with_suffix(".ZIP"), "w", method) as archive:
        for path in folder.rglob("*"):
            archive.write(path, path.relative_to(folder.parent))
    return folder.with_suffix(".ZIP")


def test_a_real_study_gives_what_itk_reads_from_its_axial_t2(real_data):
    study = real_data / "dicom-study"
    scan = read_scan(study)
    assert scan.choice == "series 4, 't2_tse_tra' (axial, 19 images)"
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(next(study.glob("4.*"))))
    assert_same(scan.image, from_itk(sitk.ReadImage(files)), atol_mm=0.01)
    assert "sagittal" in read_scan(study, "3").choice
    with pytest.raises(InputError, match="several images at one position"):
        read_scan(study, 6)


def test_any_names_nested_or_zipped_among_stray_files(tmp_path):
    study = tmp_path / "étude 1"
    files = write_dicom(study / "a" / "b", IMAGE)
    files[2].rename(study / "moved.jpg")
    shutil.copy(files[3], study / "a" / "copy (1).dcm")
    for name, content in {"a/README.txt": b"hello", "a/b/._IM1": b"\0\5\x16\7", "a/b/Thumbs.db": b""}.items():
        (study / name).write_bytes(content)
    for source in (study, zipped(study)):
        assert_same(read_scan(source).image, IMAGE)
    assert_same(read_scan(zipped(study, zipfile.ZIP_STORED)).image, IMAGE)


@pytest.mark.parametrize("orientation", ["LPI", "RPS", "PLS"])
def test_slices_in_any_direction(tmp_path, orientation):
    write_dicom(tmp_path, from_itk(sitk.DICOMOrient(to_itk(IMAGE), orientation)))
    assert_same(read_scan(tmp_path).image, IMAGE)


@pytest.mark.parametrize("coding", ["RLELossless", "JPEG2000Lossless", "JPEGLSLossless", "implicit", "deflated"])
def test_each_coding(tmp_path, coding):
    for path in write_dicom(tmp_path, IMAGE):
        header = pydicom.dcmread(path)
        if coding in ("implicit", "deflated"):
            uid = pydicom.uid
            syntax = uid.ImplicitVRLittleEndian if coding == "implicit" else uid.DeflatedExplicitVRLittleEndian
            header.file_meta.TransferSyntaxUID = syntax
        elif coding == "JPEG2000Lossless":
            writer = sitk.ImageFileWriter()
            writer.SetImageIO("GDCMImageIO"), writer.SetCompressor("JPEG2000"), writer.UseCompressionOn()
            writer.SetFileName(str(tmp_path / ".coded.dcm")), writer.Execute(sitk.GetImageFromArray(header.pixel_array))
            coded = pydicom.dcmread(tmp_path / ".coded.dcm")
            header["PixelData"], header.file_meta.TransferSyntaxUID = (
                coded["PixelData"],
                coded.file_meta.TransferSyntaxUID,
            )
            assert header.file_meta.TransferSyntaxUID == pydicom.uid.JPEG2000Lossless
        else:
            header.compress(getattr(pydicom.uid, coding))
        header.save_as(path)
    assert_same(read_scan(tmp_path).image, IMAGE)


def test_a_rescale_slope_is_applied(tmp_path):
    write_dicom(tmp_path, IMAGE, RescaleSlope="2.5", RescaleIntercept="-4")
    assert_same(read_scan(tmp_path).image, IMAGE.with_voxels(IMAGE.voxels * 2.5 - 4))


def test_one_file_of_many_frames(tmp_path):
    extra = dict.fromkeys(("PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime", "Manufacturer"), "")
    files = write_dicom(tmp_path / "classic", IMAGE, ImageType=["ORIGINAL", "PRIMARY", "M"], **extra)
    uids = {"series_instance_uid": "1.5", "sop_instance_uid": "1.6", "series_number": 5, "instance_number": 1}
    enhanced = highdicom.legacy.LegacyConvertedEnhancedMRImage([pydicom.dcmread(file) for file in files], **uids)
    enhanced.save_as(tmp_path / "all.dcm")
    assert_same(read_scan(tmp_path / "all.dcm").image, IMAGE)


def test_the_axial_t2_is_taken_and_several_are_listed(tmp_path):
    write_dicom(tmp_path / "t2", IMAGE)
    write_dicom(tmp_path / "adc", OTHER, SeriesNumber=7, SeriesDescription="ep2d_diff_ADC")
    write_dicom(tmp_path / "t1", OTHER, SeriesNumber=8, SeriesDescription="AX", EchoTime="9")
    write_dicom(tmp_path / "sag", from_itk(sitk.DICOMOrient(to_itk(OTHER), "PIR")), SeriesNumber=3)
    assert_same(read_scan(tmp_path).image, IMAGE)
    write_dicom(tmp_path / "again", OTHER, SeriesNumber=12, SeriesDescription="T2 repeat, Mr Quillfeather MRN7734901")
    with pytest.raises(InputError, match=r"(?s)2 series .* --series.*series 4, .*series 12, 'T2 repeat, Mr … …'"):
        read_scan(tmp_path)
    assert_same(read_scan(tmp_path, 12).image, OTHER)
    assert_same(read_scan(tmp_path, "EP2D_diff_adc").image, OTHER)
    with pytest.raises(InputError, match="has no series '5'"):
        read_scan(tmp_path, "5")


def test_two_patients_are_not_taken_for_one(tmp_path):
    write_dicom(tmp_path / "a", IMAGE, SeriesDescription="T2 AX LOCAL")
    write_dicom(tmp_path / "b", OTHER, SeriesDescription="", StudyInstanceUID="1.9")
    with pytest.raises(InputError, match="2 series that may be"):
        read_scan(tmp_path)


def test_a_vendors_private_file_is_a_stray_one(tmp_path):
    header = pydicom.dcmread(write_dicom(tmp_path, IMAGE)[0])
    del header.Columns, header.PixelData
    header.SOPClassUID = header.file_meta.MediaStorageSOPClassUID = "1.3.46.670589.11.0.0.12.2"
    header.save_as(tmp_path / "XX_0001")
    assert_same(read_scan(tmp_path).image, IMAGE)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Quillfeather^Barnaby", "QuillfeatherB", True),
        ("Li^Bo", "Li_Bo", True),
        ("O'Brien^Sean", "OBrien2", True),
        ("Müller^Jürgen", "MULLER", True),
        ("", "17.03.1951", True),
        ("", "scan 7734901", True),
        ("Li^Bo", "oblique 7", False),
        ("Anonymous^Patient", "patient01", False),
    ],
)
def test_an_identity_is_noticed_however_it_is_spelled(name, text, expected):
    header = pydicom.Dataset()
    header.update({"PatientName": name, "PatientID": "MRN7734901", "PatientBirthDate": "19510317"})
    assert reveals(text, header) == expected


@pytest.mark.parametrize(("description", "echo_ms"), [("ADC", ""), ("Ax LAVA POST2", "1.7"), ("AX STIR", "60")])
def test_a_study_without_a_t2_is_refused(tmp_path, description, echo_ms):
    write_dicom(tmp_path, IMAGE, SeriesDescription=description, EchoTime=echo_ms)
    with pytest.raises(InputError, match="no axial T2"):
        read_scan(tmp_path)


def test_a_missing_slice_and_a_single_one(tmp_path):
    files = write_dicom(tmp_path, IMAGE)
    files[4].unlink()
    with pytest.raises(InputError, match=f"missing slice: {files[3].name} and {files[5].name} are 6 mm apart, not 3"):
        read_scan(tmp_path)
    with pytest.raises(InputError, match="single slice"):
        read_scan(files[0])


@pytest.mark.parametrize("kept", [140, 600, -100])
@pytest.mark.parametrize("index", [0, 5])
def test_a_cut_off_file_is_named(tmp_path, index, kept):
    path = write_dicom(tmp_path, IMAGE)[index]
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=f"{path.name}: it is damaged or incomplete"):
        read_scan(tmp_path)


def test_a_cut_off_zip(tmp_path):
    write_dicom(tmp_path / "a", IMAGE)
    path = zipped(tmp_path / "a")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match=r"Cannot unzip .*a\.ZIP"):
        read_scan(path)


def test_limits_are_checked_before_any_pixel_is_read(tmp_path, monkeypatch):
    for path in write_dicom(tmp_path / "a", IMAGE):
        header = pydicom.dcmread(path)
        header.Rows = header.Columns = 60_000
        header.save_as(path)
    archive = zipped(tmp_path / "a")
    with pytest.raises(InputError, match="more than 300,000,000 voxels"):
        read_scan(archive)
    monkeypatch.setattr(listing, "MOST_UNZIPPED_BYTES", 9000)
    with pytest.raises(InputError, match="more than 9,000 bytes unzipped"):
        read_scan(archive)
    monkeypatch.setattr(listing, "MOST_FILES", 9)
    for source in (archive, tmp_path / "a"):
        with pytest.raises(InputError, match="more than 9 files"):
            read_scan(source)


def test_a_zips_names_are_never_written_to(tmp_path, monkeypatch):
    files = write_dicom(tmp_path / "a", IMAGE)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for number, path in enumerate(files):
            archive.writestr(f"{tmp_path if number % 2 else '../..'}/out{number}", path.read_bytes())
    before = set(tmp_path.rglob("*"))
    assert_same(read_scan(tmp_path / "a.zip").image, IMAGE)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("orientation", ["LPS", "RPI"])
def test_dcmqi_reads_back_the_seg(tmp_path, orientation):
    write_dicom(tmp_path / "a", from_itk(sitk.DICOMOrient(to_itk(IMAGE), orientation)))
    scan = read_scan(tmp_path / "a")
    sitk.WriteImage(to_itk(LABEL), tmp_path / "label.nrrd")
    write_seg(read_mask(tmp_path / "label.nrrd", on=scan.image.grid), scan.dicom, tmp_path / "seg.dcm")
    program = Path(sys.executable).with_name("segimage2itkimage")
    subprocess.run([program, "--inputDICOM", "seg.dcm", "--outputDirectory", "."], cwd=tmp_path, check=True)
    assert np.array_equal(read_mask(tmp_path / "1.nrrd", on=LABEL.grid).voxels, LABEL.voxels)
    assert pydicom.dcmread(tmp_path / "seg.dcm").StudyInstanceUID == scan.dicom.headers[0].StudyInstanceUID
    # Filed with its study, the SEG is not taken for a scan.
    shutil.copy(tmp_path / "seg.dcm", tmp_path / "a")
    assert_same(read_scan(tmp_path / "a").image, IMAGE)
