; The Windows installer. windows_installer.py defines VERSION, OUTPUT, FILES (the folder to install),
; SIZE (in KiB) and REMOVALS (a script that deletes those files, each by name).

!define NAME "BSS Workbench"
!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\bssworkbench"
!define LAUNCH "-I -m bssworkbench.launcher"  ; -I ignores the user's own Python settings and packages

Target amd64-unicode
Name "${NAME}"
OutFile "${OUTPUT}"
BrandingText "${NAME} ${VERSION}"
RequestExecutionLevel user
ManifestDPIAware true
SetCompressor zlib
InstallDir "$LOCALAPPDATA\Programs\${NAME}"
InstallDirRegKey HKCU "${UNINSTALL_KEY}" InstallLocation

!include LogicLib.nsh
!include MUI2.nsh
!include WinVer.nsh

!define MUI_ICON "${FILES}/app.ico"
!define MUI_UNICON "${FILES}/app.ico"
!define MUI_WELCOMEPAGE_TEXT "See, hear and use blind source separation of sound.$\n$\nThis installs ${NAME} \
    ${VERSION} for you alone, with its own Python. It needs no administrator, and changes no other program."
!define MUI_FINISHPAGE_RUN "$INSTDIR\python\pythonw.exe"
!define MUI_FINISHPAGE_RUN_PARAMETERS "${LAUNCH}"
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

!macro Refuse reason
    MessageBox MB_OK|MB_ICONSTOP "${reason}" /SD IDOK
    SetErrorLevel 2
    Quit
!macroend

; Windows lets nobody write to a program that is running.
!macro RequireClosed program
    ${DoWhile} ${FileExists} "$INSTDIR\python\${program}"
        ClearErrors
        FileOpen $0 "$INSTDIR\python\${program}" a
        ${IfNot} ${Errors}
            FileClose $0
            ${Break}
        ${EndIf}
        ${If} ${Cmd} `MessageBox MB_RETRYCANCEL|MB_ICONEXCLAMATION "Close ${NAME} first." /SD IDCANCEL IDCANCEL`
            SetErrorLevel 2
            Quit
        ${EndIf}
    ${Loop}
!macroend

Function .onInit
    ${IfNot} ${AtLeastWin10}
        !insertmacro Refuse "${NAME} needs Windows 10 or later."
    ${EndIf}
FunctionEnd

Section
    ${If} ${FileExists} "$INSTDIR\uninstall-bssworkbench.exe"
        ; An earlier version goes first, or its modules would be mixed with the new ones.
        !insertmacro RequireClosed pythonw.exe
        !insertmacro RequireClosed python.exe
        ExecWait '"$INSTDIR\uninstall-bssworkbench.exe" /S _?=$INSTDIR'
    ${ElseIf} ${FileExists} "$INSTDIR\python\python.exe"
        !insertmacro Refuse "$INSTDIR already holds another program's Python."
    ${EndIf}

    ; The uninstaller is written first, so that an interrupted install can be removed or repeated.
    SetOutPath "$INSTDIR"
    WriteUninstaller "$INSTDIR\uninstall-bssworkbench.exe"
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayName "${NAME}"
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayVersion "${VERSION}"
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayIcon "$INSTDIR\app.ico"
    WriteRegStr HKCU "${UNINSTALL_KEY}" InstallLocation "$INSTDIR"
    WriteRegStr HKCU "${UNINSTALL_KEY}" UninstallString '"$INSTDIR\uninstall-bssworkbench.exe"'
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" EstimatedSize ${SIZE}
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoModify 1
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoRepair 1

    SetDetailsPrint textonly
    File /r "${FILES}/*"

    SetOutPath "$PROFILE"  ; the shortcut's working folder
    CreateShortcut "$SMPROGRAMS\${NAME}.lnk" "$INSTDIR\python\pythonw.exe" "${LAUNCH}" "$INSTDIR\app.ico"
SectionEnd

Section Uninstall
    !insertmacro RequireClosed pythonw.exe
    !insertmacro RequireClosed python.exe
    SetDetailsPrint textonly
    !include /CHARSET=UTF8 "${REMOVALS}"
    Delete "$SMPROGRAMS\${NAME}.lnk"
    DeleteRegKey HKCU "${UNINSTALL_KEY}"
    Delete "$INSTDIR\uninstall-bssworkbench.exe"
    RMDir "$INSTDIR"
SectionEnd
