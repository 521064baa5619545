// CPython as a template's runtime. Most of the work is in template.py. The job's code is run from
// here, as Python's own `main` would run it, so that no frame of ours lies beneath it.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shim/preload/library/fork_server.h"
#include "shim/preload/library/python_api.h"

static const unsigned char kTemplateSource[] = {
#include "template_py.inc"
    0};

/// The globals of template.py.
static PyObject* helpers;
static const char* mode;
static const char* target;
static FILE* script;
static int exit_status;
static bool was_interrupted;

static PyObject* helper(const char* name) { return PyDict_GetItemString(helpers, name); }

static PyObject* list_of(char** texts) {
  ssize_t count = 0;
  while (texts[count] != NULL) ++count;
  PyObject* list = PyList_New(count);
  for (ssize_t index = 0; list != NULL && index < count; ++index)
    PyList_SetItem(list, index, PyBytes_FromString(texts[index]));
  return list;
}

static _Noreturn void exit_as_python(void) {
  if (was_interrupted && signal(SIGINT, SIG_DFL) != SIG_ERR) kill(getpid(), SIGINT);
  exit(was_interrupted ? 128 + SIGINT : exit_status);  // NOLINT(concurrency-mt-unsafe)
}

// What template.py can call.

static PyObject* call_tell(PyObject* self, PyObject* arguments) {
  (void)self;
  int what = 0;
  const char* text = NULL;
  if (!PyArg_ParseTuple(arguments, "Cy", &what, &text)) return NULL;
  tell_init((enum TemplateSays)what, text);
  return Py_BuildValue("");
}

static PyObject* call_throw(PyObject* self, PyObject* arguments) {
  (void)self;
  PyObject* error = NULL;
  if (PyArg_ParseTuple(arguments, "O", &error)) PyErr_SetObject(PyObject_Type(error), error);
  return NULL;
}

static PyObject* call_exit_now(PyObject* self, PyObject* arguments) {
  (void)self;
  (void)arguments;
  exit_as_python();
}

static bool load_helpers(void) {
  static PyMethodDef functions[] = {{"tell", call_tell, kPyTakesTuple, NULL},
                                    {"throw", call_throw, kPyTakesTuple, NULL},
                                    {"exit_now", call_exit_now, kPyTakesTuple, NULL}};
  // A copy of the builtins, since the job may change them before its end.
  helpers = Py_BuildValue("{sssO}", "__name__", "ringfence_template", "__builtins__",
                          PyDict_Copy(PyModule_GetDict(PyImport_AddModule("builtins"))));
  for (PyMethodDef* each = functions; each < functions + sizeof functions / sizeof *each; ++each)
    PyDict_SetItemString(helpers, each->name, PyCFunction_NewEx(each, NULL, NULL));
  PyObject* code =
      Py_CompileStringExFlags((const char*)kTemplateSource, "<template>", kPyFileInput, NULL, 0);
  return code != NULL && PyEval_EvalCode(code, helpers, helpers) != NULL;
}

bool runtime_load(int argc, char** argv, char** words) {
  if (PyConfig_InitPythonConfig == NULL || PyOS_BeforeFork == NULL) {
    tell_init(kSaysCannotFork, "its program is not CPython 3.9 or later");
    return false;
  }
  static PyConfig config;
  PyConfig_InitPythonConfig(&config);
  if (PyConfig_SetBytesArgv(&config, argc, argv).type != 0 ||
      Py_InitializeFromConfig(&config).type != 0 || !load_helpers())
    return false;
  // The template always starts with -S, so that template.py can see what `site` reads.
  enum { kNoSiteFlag = 6 };
  if (strcmp(words[0], "site") == 0)
    PyStructSequence_SetItem(PySys_GetObject("flags"), kNoSiteFlag, PyLong_FromLong(0));
  PyObject* loaded = PyObject_CallFunction(helper("load"), "(N)", list_of(words + 1));
  if (loaded == NULL) PyErr_Print();
  if (loaded == NULL || PyLong_AsLong(loaded) != 1) return false;
  // `__main__` will hold the job's objects, so the collector must see it although it was frozen.
  PyObject* main_module = PyImport_AddModule("__main__");
  PyObject* const thawed[] = {main_module, PyModule_GetDict(main_module)};
  for (size_t index = 0; index < 2; ++index) {
    PyObject_GC_UnTrack(thawed[index]);
    PyObject_GC_Track(thawed[index]);
  }
  PyOS_BeforeFork();
  return true;
}

bool runtime_begin(char** command, char** variables, char** words) {
  PyOS_AfterFork_Child();
  mode = words[0];
  PyObject* begun = PyObject_CallFunction(helper("begin"), "NNN", list_of(command),
                                          list_of(variables), list_of(words));
  if (begun == NULL || !PyArg_ParseTuple(begun, "y", &target)) return false;
  return mode[0] == '-' || (script = fopen(target, "rbe")) != NULL;
}

static PyObject* run_command(PyObject* globals) {
  enum { kAnyVersion = 99 };
  PyCompilerFlags flags = {kPyIgnoreCookie, kAnyVersion};
  PyObject* code = Py_CompileStringExFlags(target, "<string>", kPyFileInput, &flags, -1);
  if (code == NULL || !PyObject_CallFunction(helper("keep_source"), "Os", code, target))
    return NULL;
  return PyEval_EvalCode(code, globals, globals);
}

static PyObject* run_script(PyObject* globals) {
  PyObject* result = PyRun_FileExFlags(script, target, kPyFileInput, globals, globals, 1, NULL);
  PyObject* error[3];
  PyErr_Fetch(&error[0], &error[1], &error[2]);
  for (int index = 0; index < 2; ++index) {
    PyObject* stream = PySys_GetObject(index == 0 ? "stderr" : "stdout");
    if (stream != NULL) Py_DecRef(PyObject_CallMethod(stream, "flush", NULL));
    PyErr_Clear();
  }
  PyErr_Restore(error[0], error[1], error[2]);
  return result;
}

/// Takes the status from a pending SystemExit. Python itself handles one that carries a message.
static void take_system_exit(void) {
  PyObject* error[3];
  PyErr_Fetch(&error[0], &error[1], &error[2]);
  PyErr_NormalizeException(&error[0], &error[1], &error[2]);
  PyObject* code = PyObject_GetAttrString(error[1], "code");
  const bool is_number = code != NULL && PyObject_IsInstance(code, &PyLong_Type) == 1;
  if (is_number) exit_status = (int)PyLong_AsLong(code);
  Py_DecRef(code);
  PyErr_Restore(error[0], error[1], error[2]);
  if (!is_number && code != &_Py_NoneStruct) PyErr_Print();
  PyErr_Clear();
}

void runtime_run(void) {
  PyObject* globals = PyModule_GetDict(PyImport_AddModule("__main__"));
  PyObject* result = script != NULL   ? run_script(globals)
                     : mode[1] == 'c' ? run_command(globals)
                                      : PyObject_CallMethod(PyImport_AddModule("runpy"),
                                                            "_run_module_as_main", "si", target, 1);
  if (result == NULL && PyErr_ExceptionMatches(PyExc_SystemExit)) {
    take_system_exit();
  } else {
    if (result == NULL) {
      was_interrupted = PyErr_Occurred() == PyExc_KeyboardInterrupt;
      exit_status = 1;
      PyErr_Print();
    }
    Py_DecRef(result);
    for (int index = 0; script != NULL && index < 2; ++index) {
      if (PyDict_DelItemString(globals, index == 0 ? "__file__" : "__cached__") != 0) PyErr_Clear();
    }
  }
  PyDict_SetItemString(helpers, "is_ending", PyLong_FromLong(1));
  enum { kFlushFailed = 120 };
  if (Py_FinalizeEx() < 0) exit_status = kFlushFailed;
  exit_as_python();
}
