// The little of CPython's API that python.c uses, as it has stood since 3.9. Declaring it here lets
// one build serve every version. The symbols are weak, since the program may not be CPython.
#pragma once

#include <stdio.h>
#include <sys/types.h>

typedef struct PyObject PyObject;
typedef struct {
  int type;  ///< 0 for success.
  const char* function;
  const char* message;
  int exit_code;
} PyStatus;
typedef struct {
  int flags;
  int feature_version;
} PyCompilerFlags;
typedef struct {
  const char* name;
  PyObject* (*call)(PyObject* self, PyObject* arguments);
  int flags;
  const char* doc;
} PyMethodDef;
/// Its members differ between versions, and only Python touches them.
typedef struct {
  _Alignas(16) char room[4096];
} PyConfig;

enum { kPyFileInput = 257, kPyIgnoreCookie = 0x800, kPyTakesTuple = 1 };

#define PYTHON extern __attribute__((weak, visibility("default")))
PYTHON PyObject _Py_NoneStruct, PyLong_Type, *PyExc_SystemExit, *PyExc_KeyboardInterrupt;

PYTHON void PyConfig_InitPythonConfig(PyConfig*);
PYTHON PyStatus PyConfig_SetBytesArgv(PyConfig*, ssize_t, char**);
PYTHON PyStatus Py_InitializeFromConfig(const PyConfig*);
PYTHON int Py_FinalizeEx(void);
PYTHON void PyOS_BeforeFork(void);
PYTHON void PyOS_AfterFork_Child(void);

PYTHON PyObject* Py_CompileStringExFlags(const char*, const char*, int, PyCompilerFlags*, int);
PYTHON PyObject* PyEval_EvalCode(PyObject*, PyObject*, PyObject*);
PYTHON PyObject* PyRun_FileExFlags(FILE*, const char*, int, PyObject*, PyObject*, int, void*);
PYTHON PyObject* PyImport_AddModule(const char*);
PYTHON PyObject* PyModule_GetDict(PyObject*);
PYTHON PyObject* PySys_GetObject(const char*);

PYTHON PyObject* PyErr_Occurred(void);
PYTHON int PyErr_ExceptionMatches(PyObject*);
PYTHON void PyErr_Fetch(PyObject**, PyObject**, PyObject**);
PYTHON void PyErr_NormalizeException(PyObject**, PyObject**, PyObject**);
PYTHON void PyErr_Restore(PyObject*, PyObject*, PyObject*);
PYTHON void PyErr_SetObject(PyObject*, PyObject*);
PYTHON void PyErr_Clear(void);
PYTHON void PyErr_Print(void);

PYTHON void Py_DecRef(PyObject*);
PYTHON PyObject* Py_BuildValue(const char*, ...);
PYTHON int PyArg_ParseTuple(PyObject*, const char*, ...);
PYTHON PyObject* PyObject_CallFunction(PyObject*, const char*, ...);
PYTHON PyObject* PyObject_CallMethod(PyObject*, const char*, const char*, ...);
PYTHON PyObject* PyObject_GetAttrString(PyObject*, const char*);
PYTHON PyObject* PyObject_Type(PyObject*);
PYTHON int PyObject_IsInstance(PyObject*, PyObject*);
PYTHON void PyObject_GC_Track(void*);
PYTHON void PyObject_GC_UnTrack(void*);
PYTHON PyObject* PyCFunction_NewEx(PyMethodDef*, PyObject*, PyObject*);
PYTHON PyObject* PyDict_GetItemString(PyObject*, const char*);
PYTHON PyObject* PyDict_Copy(PyObject*);
PYTHON int PyDict_DelItemString(PyObject*, const char*);
PYTHON int PyDict_SetItemString(PyObject*, const char*, PyObject*);
PYTHON PyObject* PyList_New(ssize_t);
PYTHON int PyList_SetItem(PyObject*, ssize_t, PyObject*);
PYTHON PyObject* PyBytes_FromString(const char*);
PYTHON long PyLong_AsLong(PyObject*);
PYTHON PyObject* PyLong_FromLong(long);
PYTHON void PyStructSequence_SetItem(PyObject*, ssize_t, PyObject*);
