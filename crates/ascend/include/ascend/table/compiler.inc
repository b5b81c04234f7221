// Made from the table in ascend-sys, by a test of ascend-bridge-tests.
ASCEND_CALL(aclError, aclrtcCreateProg, (aclrtcProg* program, const char* source, const char* name, int header_count, const char** headers, const char** header_names), (program, source, name, header_count, headers, header_names))
ASCEND_CALL(aclError, aclrtcCompileProg, (aclrtcProg program, int option_count, const char** options), (program, option_count, options))
ASCEND_CALL(aclError, aclrtcGetBinDataSize, (aclrtcProg program, size_t* size), (program, size))
ASCEND_CALL(aclError, aclrtcGetBinData, (aclrtcProg program, char* binary), (program, binary))
ASCEND_CALL(aclError, aclrtcGetCompileLogSize, (aclrtcProg program, size_t* size), (program, size))
ASCEND_CALL(aclError, aclrtcGetCompileLog, (aclrtcProg program, char* log), (program, log))
ASCEND_CALL(aclError, aclrtcDestroyProg, (aclrtcProg* program), (program))
