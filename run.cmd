@echo off
rem Sets up on first use, then:
rem   run [ARGUMENTS]        bssworkbench; with no arguments, the window
rem   run test [ARGUMENTS]   pytest
setlocal
set "root=%~dp0"
set "python=%root%.venv\Scripts\python.exe"
set purpose=app
if "%~1"=="test" set purpose=test

"%python%" -c "import pip" >nul 2>&1
if %errorlevel%==0 goto set_up
for %%P in ("py -3.13" "py -3.12" "py -3.11" "py -3" "python") do (
    set "candidate=%%~P"
    call :try
    if not errorlevel 1 goto make_venv
)
echo BSS Workbench needs Python 3.11 or later, and none was found. 1>&2
goto failed

:try
%candidate% -c "import sys; sys.exit(sys.version_info < (3, 11))" >nul 2>&1
if %errorlevel%==0 exit /b 0
exit /b 1

:make_venv
%candidate% -m venv --clear "%root%.venv"
if errorlevel 1 goto failed

:set_up
"%python%" "%root%distribution\set_up.py" %purpose%
if errorlevel 1 goto failed
if %purpose%==test goto test
"%python%" -P -m bssworkbench %*
exit /b %errorlevel%

:test
rem SHIFT leaves the list of all arguments as it is, so Python drops the word "test".
cd /d "%root%"
"%python%" -c "import sys, pytest; sys.exit(pytest.main(sys.argv[2:]))" %*
exit /b %errorlevel%

:failed
rem After a double click, the console would close before the reason could be read.
if "%~1"=="" pause
exit /b 1
