from distribution.windows_installer import removals


def test_the_uninstaller_names_each_file_and_empties_a_folder_before_removing_it(tmp_path):
    (tmp_path / "lib").mkdir()
    for name in ("lib/a.py", "lib/$b.txt", "lib.dll"):
        (tmp_path / name).touch()
    assert list(removals(tmp_path)) == [
        r'Delete "$INSTDIR\lib.dll"',
        r'Delete "$INSTDIR\lib\a.py"',
        r'Delete "$INSTDIR\lib\$$b.txt"',
        r'Delete "$INSTDIR\lib\__pycache__\*.pyc"',
        r'RMDir "$INSTDIR\lib\__pycache__"',
        r'RMDir "$INSTDIR\lib"',
    ]
