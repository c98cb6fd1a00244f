; Installs for one user, without administrator's rights. packaging/release/windows gives VERSION, FOLDER and OUT,
; and LISTS, a file with the macros EachExtension and RemoveFiles.
; A 32-bit installer would start on a system that cannot run the programs, and not under a 64-bit Wine.
Target amd64-unicode
!include LogicLib.nsh
!include MUI2.nsh
!include "${LISTS}"

!define CLASSES "Software\Classes"
!define TYPE "ckptview.checkpoint"
!define UNINSTALL "Software\Microsoft\Windows\CurrentVersion\Uninstall\ckptview"

Name "ckptview"
OutFile "${OUT}"
InstallDir "$LOCALAPPDATA\Programs\ckptview"
InstallDirRegKey HKCU "${UNINSTALL}" InstallLocation
RequestExecutionLevel user
ManifestDPIAware true
SetCompressor /SOLID lzma

!define MUI_ICON ckptview.ico
!define MUI_UNICON ckptview.ico
!define MUI_FINISHPAGE_RUN "$INSTDIR\bin\ckptview.exe"
!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; Files that are often something else.
!macro EachSharedExtension action
    !insertmacro ${action} bin
    !insertmacro ${action} h5
    !insertmacro ${action} index
    !insertmacro ${action} msgpack
!macroend

; Puts ckptview under "Open with".
!macro Offer extension
    WriteRegStr HKCU "${CLASSES}\.${extension}\OpenWithProgids" "${TYPE}" ""
!macroend

; An extension that another program has stays with it.
!macro Claim extension
    !insertmacro Offer ${extension}
    ReadRegStr $0 HKCR ".${extension}" ""
    ReadRegStr $1 HKCU "${CLASSES}\.${extension}" ""
    ${If} "$0$1" == ""
        WriteRegStr HKCU "${CLASSES}\.${extension}" "" "${TYPE}"
    ${EndIf}
!macroend

; /ifempty alone would delete a key that still has values.
!macro DeleteIfBare key
    ClearErrors
    EnumRegValue $0 HKCU "${key}" 0
    ${If} ${Errors}
        DeleteRegKey /ifempty HKCU "${key}"
    ${EndIf}
!macroend

!macro Release extension
    ReadRegStr $0 HKCU "${CLASSES}\.${extension}" ""
    ${If} $0 == "${TYPE}"
        DeleteRegValue HKCU "${CLASSES}\.${extension}" ""
    ${EndIf}
    DeleteRegValue HKCU "${CLASSES}\.${extension}\OpenWithProgids" "${TYPE}"
    !insertmacro DeleteIfBare "${CLASSES}\.${extension}\OpenWithProgids"
    !insertmacro DeleteIfBare "${CLASSES}\.${extension}"
!macroend

!macro TellExplorer
    System::Call "shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)"
!macroend

Section
    SetOutPath "$INSTDIR"
    File /r "${FOLDER}/*"
    WriteUninstaller "$INSTDIR\uninstall.exe"
    CreateShortcut /NoWorkingDir "$SMPROGRAMS\ckptview.lnk" "$INSTDIR\bin\ckptview.exe"

    WriteRegStr HKCU "${CLASSES}\${TYPE}" "" "Machine-learning checkpoint"
    WriteRegStr HKCU "${CLASSES}\${TYPE}\DefaultIcon" "" "$INSTDIR\bin\ckptview.exe,0"
    WriteRegStr HKCU "${CLASSES}\${TYPE}\shell\open\command" "" '"$INSTDIR\bin\ckptview.exe" "%1"'
    !insertmacro EachExtension Claim
    !insertmacro EachSharedExtension Offer
    !insertmacro TellExplorer

    WriteRegStr HKCU "${UNINSTALL}" DisplayName "ckptview"
    WriteRegStr HKCU "${UNINSTALL}" DisplayVersion "${VERSION}"
    WriteRegStr HKCU "${UNINSTALL}" DisplayIcon "$INSTDIR\bin\ckptview.exe"
    WriteRegStr HKCU "${UNINSTALL}" InstallLocation "$INSTDIR"
    WriteRegStr HKCU "${UNINSTALL}" UninstallString '"$INSTDIR\uninstall.exe"'
    WriteRegDWORD HKCU "${UNINSTALL}" NoModify 1
    WriteRegDWORD HKCU "${UNINSTALL}" NoRepair 1
SectionEnd

Section Uninstall
    ; By name, since the folder may hold the user's own files too.
    !insertmacro RemoveFiles
    Delete "$INSTDIR\uninstall.exe"
    RMDir "$INSTDIR"
    Delete "$SMPROGRAMS\ckptview.lnk"

    !insertmacro EachExtension Release
    !insertmacro EachSharedExtension Release
    DeleteRegKey HKCU "${CLASSES}\${TYPE}"
    DeleteRegKey HKCU "${UNINSTALL}"
    !insertmacro TellExplorer
SectionEnd
