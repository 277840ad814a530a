"""The 35 patterns of Lin et al. 2024, by the statement codes of Philips carts."""

from collections.abc import Collection

_CODES = {
    "sinus rhythm": "SR ST TWRV SB",
    "sinus arrhythmia": "SA SAB SAT",
    "sinus pause": "SP SARSV SARA",
    "ectopic atrial rhythm": "EAR EAB EAT SEAR SEAB SEAT",
    "junctional rhythm": "JER JRA JT SDJ",
    "pacemaker rhythm": "PMR WPACE PSAR NFAD NFRA",
    "early precordial R/S transition": "ET",
    "ST elevation": (
        "STE MSTEL BSTEAL EREPOL STELVH MSTEAL CINJI BSTEA MSTEI CINJA MSTEA CINJL MSTED BSTEI "
        "BSTE PINJA PINJL PINJAL CINJAL SD0IN BSTEL"
    ),
    "ST depression": (
        "STD SD1AL SDJ SDPRR SD1IN SD0DI SD2AN SD2WI SD1AN SD0AN SDM SD2IN SD2AL SD0AL SD0LA "
        "SD1LA SD2NS SD1DI"
    ),
    "abnormal T wave": (
        "ATW T1LA T0IN T0LA T1AN T1IN T0AN T0DI T1DI T0NS TTW10 T1AL T3AL T3LA T6AL T3WI T3IN "
        "T3AN T0AL"
    ),
    "abnormal Q wave": (
        "AQW LATQ INFQ IMI3 ASQLVH AMI57 AQLVH PQIN IMI18 PIMI AMI17 AMI48 LMI10 ANTQ LMI28"
    ),
    "RSR' wave": "RSRW RSR1 ETRSR1",
    "low voltage": "LVOL LVOLFB LVOLF LVOLP LVORAD LVOLT",
    "left axis deviation": "LAD AXL CAFBII NIVCDL",
    "right axis deviation": "RAD AXR LVORAD",
    "left ventricular hypertrophy": (
        "LVH LVH1 LVHVP LVHSR LVHR56 LVHV LVHREP STELVH LVHCNP LVHPRE LVHCNV ASQLVH LVHCO AQLVH "
        "TIALVH LVHCOL AMI57 AMI17 AMI48 LMI28"
    ),
    "right ventricular hypertrophy": "RVH PRVH CRVH RVHR PRVHR CRVHR",
    "left atrial enlargement": "LAE PLAE CLAE LAECB",
    "right atrial enlargement": "RAE LAECB BAE RAECB CRAE",
    "left atrium abnormality": "LAA CRAA PLAA",
    "right atrium abnormality": "RAA CRAA PRAA",
    "nonspecific intraventricular conduction delay": "NIVCD BIVCD IVCDP LVHCO NIVCDL",
    "left fascicular block": "LFB LAFB LPFB CLAFB RLAFB CAFBII IRAFB RLPFB",
    "right bundle branch block": "RBBB IRBBB RLAFB IRAFB RLPFB ARBBB",
    "left bundle branch block": "LBBB ILBBB",
    "first degree AV block": "1AVB",
    "second degree AV block": "2AVB AFL2 AFLT2 AFLT3 AFLT4 WENCK MOBII",
    "complete AV block": "CAVB 3AVB 3AVBFF 3AVBIR",
    "atrial fibrillation": "AFIB AFIB0 3AVBFF VPACCF VPACEF FLFIB AFIBT AVDPCF",
    "atrial flutter": "AFLT AFL2 AFLT2 AFLT3 AFLT4 3AVBFF AFLTV FLFIB VPACCF VPACEF",
    "supraventricular tachycardia": "SVT",
    "WPW syndrome": "VPE",
    "ventricular tachycardia": "RVPC",
    "atrial premature complex": "APC MAPC APCPR",
    "ventricular premature complex": "VPC PVPC APCPR VBIG MVPC VTRI MFVPC IVPC",
}
PATTERNS = {name: frozenset(codes.split()) for name, codes in _CODES.items()}


def patterns_in(codes: Collection[str]) -> dict[str, bool]:
    return {name: not its.isdisjoint(codes) for name, its in PATTERNS.items()}
